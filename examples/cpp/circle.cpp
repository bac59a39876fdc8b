// Learns which points of a grid lie inside the unit circle.
#include <iostream>
#include <smo/smo.hpp>

int main() {
    std::vector<double> points;
    std::vector<double> labels;
    for (int i = 0; i < 10000; ++i) {
        const auto [row, column] = std::div(i, 100);
        const double x = (column - 50) / 25.0;
        const double y = (row - 50) / 25.0;
        points.insert(points.end(), {x, y});
        labels.push_back(x * x + y * y < 1 ? 1 : 0);
    }
    const smo::Dense<double> rows{points.data(), 10000, 2};
    const auto [model, summary] = smo::train(rows, labels, smo::Kernel::rbf(1.0), {.c = 10});
    const std::vector<double> queries = {0.2, 0.3, 1.5, -1.0};
    const std::vector<double> found = model.predict(smo::Dense<double>{queries.data(), 2, 2});
    std::cout << "inside: " << found[0] << ' ' << found[1] << ", gap " << summary.kkt_gap << '\n';
}
