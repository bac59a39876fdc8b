// Loads the model that train.py saved, and names the irises whose measures come on standard input:
//
//     python train.py && echo 6.1 2.8 4.7 1.2 | ./predict
#include <array>
#include <iostream>
#include <smo/smo.hpp>

int main() {
    constexpr smo::Index columns = 4;
    const smo::Model model = smo::load_libsvm("iris.libsvm", columns);
    std::array<double, columns> x = {};
    while (std::cin >> x[0] >> x[1] >> x[2] >> x[3]) {
        const smo::Dense<double> row{x.data(), 1, columns};
        std::cout << model.predict(row)[0];
        for (const double probability : model.probabilities(row)) std::cout << ' ' << probability;
        std::cout << '\n';
    }
}
