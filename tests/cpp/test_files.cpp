#include <bit>
#include <filesystem>
#include <random>
#include <string>

#include "any_text.hpp"
#include "check.hpp"
#include "oracle.hpp"

using smo::Formulation;
using smo::Index;
using smo::Kernel;

namespace {

/// The first sound file with one part replaced.
std::string edited(std::string_view old, std::string_view by) {
    std::string text(any_text::sound[0]);
    return text.replace(text.find(old), old.size(), by);
}

void check_that_it_predicts(std::string_view text) {
    const std::vector<double> values = {0.5, -2};
    const std::vector<smo::Index> indices = {1, 3};
    const std::vector<smo::Index> starts = {0, 2};
    const smo::Csr<double, smo::Index> row{values.data(), indices.data(), starts.data(), 1,
                                           any_text::widest};
    try {
        const smo::Model model = smo::from_libsvm(text, any_text::widest, 0);
        CHECK(model.predict(row, 1).size() == 1);
        if (!model.expansion().sigmoids.empty())
            CHECK(model.probabilities(row, 1).size() == model.labels().size());
    } catch (const smo::InputError& error) {
        CHECK(std::string_view(error.what()).find("too large") != std::string_view::npos);
    }
}

std::filesystem::path new_folder() {
    std::filesystem::path folder = std::filesystem::temp_directory_path();
    folder /= "smo-" + std::to_string(std::random_device()());
    std::filesystem::create_directory(folder);
    return folder;
}

}  // namespace

TEST(a_model_in_libsvms_format_comes_back_with_the_same_numbers) {
    const oracle::Data data(60, 7, 0.6, 3);
    for (const Formulation formulation :
         {Formulation::c_svc, Formulation::nu_svc, Formulation::one_class, Formulation::epsilon_svr,
          Formulation::nu_svr}) {
        for (const Kernel& kernel : {Kernel::linear(), Kernel::polynomial(0.3, 2, 1),
                                     Kernel::rbf(1.0 / 3), Kernel::sigmoid(0.1, -0.2)}) {
            const bool probability = formulation == Formulation::c_svc;
            const smo::Model model =
                smo::train(data.sparse(), data.labels, kernel,
                           {.formulation = formulation, .nu = 0.8, .probability = probability})
                    .model;
            for (const Index first : {0, 1}) {
                const smo::Model again = smo::from_libsvm(smo::to_libsvm(model, first), 7, first);
                CHECK(again.decision_values(data.dense()) == model.decision_values(data.dense()));
                CHECK(again.predict(data.sparse()) == model.predict(data.sparse()));
                CHECK(!probability ||
                      again.probabilities(data.dense()) == model.probabilities(data.dense()));
            }
        }
    }
}

TEST(a_file_means_what_it_does_to_libsvm) {
    const smo::Model model = smo::from_libsvm(any_text::sound[0], 5);
    const std::vector<double> x = {2, 0, 0, 0, 9};
    const smo::Dense<double> row{x.data(), 1, 5};
    // The kernel values are 4, 1 and 16.
    const std::vector<double> found = model.decision_values(row);
    CHECK_NEAR(found[0], 1 * 4 - 1 * 1 - 0.5, 1e-13);
    CHECK_NEAR(found[1], 0.5 * 4 - 0.5 * 16 + 1, 1e-13);
    CHECK_NEAR(found[2], 2 * 1 - 2 * 16 - 2e-3, 1e-13);
    CHECK(model.predict(row) == std::vector<double>{3});
    CHECK(smo::to_libsvm(smo::from_libsvm("\xEF\xBB\xBF" + edited("SV\n", "\r\n SV \r\r"), 5)) ==
          smo::to_libsvm(model));

    const smo::Model lone = smo::from_libsvm(
        "svm_type c_svc\nkernel_type linear\nnr_class 1\ntotal_sv 0\nrho\nlabel 5\nnr_sv 0\nSV\n",
        5);
    CHECK(lone.predict(row) == std::vector<double>{5});
}

TEST(a_damaged_file_is_refused_with_the_cause) {
    const std::vector<std::array<std::string_view, 3>> cases = {
        {"c_svc", "c\xFFsvc", "svm_type 'c?svc' is unknown"},
        {"gamma 0.5", "gamma 0,5", "gamma '0,5' is not a finite number"},
        {"gamma 0.5", "gamma -1", "gamma must be finite and not negative"},
        {"degree 2", "degree 2.5", "not a 32-bit whole number"},
        {"degree 2", "gamma 1", "two 'gamma' lines"},
        {"nr_class 3", "nr_class 2000000000", "nr_class is not from 1 to 4096"},
        {"total_sv 3", "total_sv 2000000000", "should end after 2000000000"},
        {"7 -1 3", "7 -1 7", "a label twice"},
        {"probB", "other", "'probB' line is missing"},
        {"nr_sv 1 1 1", "nr_sv 3 1 -1", "numbers of support vectors"},
        {"-1 2 2:", "-1 2:", "line 15: expected 2 finite coefficient"},
        {"1e-7", "1e999", "line 15: expected index:value"},
        {"2:4 4:5", "2:4 2:5", "line 16: the indices must rise"},
        {"4:5\n", "4:5", "cut short"},
        {"4:5", "5:5", "index 5, which lies beyond 4 columns"},
        {"1:1", "0:1", "pass 0 as first_index"}};
    for (const auto& parts : cases)
        CHECK_THROWS(smo::InputError, parts[2], smo::from_libsvm(edited(parts[0], parts[1]), 4));
    CHECK_THROWS(smo::InputError, "precomputed", smo::from_libsvm(any_text::sound[3], 4));
}

TEST(mutated_files_are_refused_or_usable) {
    std::uint64_t key = 0;
    const auto below = [&](std::size_t count) { return smo::scramble(++key) % count; };
    Index read = 0;
    for (int round = 0; round < 5000; ++round) {
        std::string text(any_text::sound[below(any_text::sound.size())]);
        const std::size_t from = below(text.size());
        const std::string piece = text.substr(from, below(6));
        const std::size_t at = below(text.size());
        if (!any_text::is_read(text.replace(at, below(3), piece))) continue;
        if (smo::libsvm::parse(text).kernel) check_that_it_predicts(text);
        ++read;
    }
    CHECK(read > 200 && read < 4800);
}

TEST(numbers_are_read_to_the_bit_with_and_without_from_chars) {
    for (const auto read : {smo::text::finite_number, smo::text::finite_number_by_strtod}) {
        for (std::uint64_t key = 0; key < 3000; ++key) {
            // Every fourth is subnormal.
            const auto value = std::bit_cast<double>(smo::scramble(key) >> (key % 4 == 0 ? 12 : 0));
            std::string word;
            smo::text::append(word, value);
            CHECK(std::isfinite(value) ? read(word) == value : !read(word));
        }
        CHECK(read("+.5E+1") == 5.0 && read("-5.") == -5.0 && read("1e-999") == 0.0);
        for (const char* word : {"", "-", ".", ".-5", "+-1", "1e", "e1", "1.2.3", "0x10", "1e999"})
            CHECK(!read(word));
    }
}

TEST(a_save_that_fails_leaves_the_old_file_and_nothing_else) {
    namespace fs = std::filesystem;
    const fs::path folder = new_folder();
    oracle::Data data(20, 5);
    const smo::Model first = smo::from_libsvm(any_text::sound[0], 5);
    const smo::Model second = smo::train(data.dense(), data.labels, Kernel::rbf(1)).model;
    smo::save_libsvm(first, folder / "m");
    fs::permissions(folder / "m", fs::perms::owner_read | fs::perms::owner_write);
    const fs::perms permissions = fs::status(folder / "m").permissions();
    smo::save_libsvm(second, folder / "m");

    const auto save_with = [&](const Kernel& kernel) {
        smo::save_libsvm(smo::train(data.dense(), data.labels, kernel).model, folder / "m");
    };
    CHECK_THROWS(smo::InputError, "not one of LIBSVM's", save_with(Kernel::laplacian(1)));
    for (double& label : data.labels) label /= 2;
    CHECK_THROWS(smo::InputError, "whole numbers", save_with(Kernel::linear()));
    CHECK_THROWS(fs::filesystem_error, "cannot write", smo::save_libsvm(first, folder / "a" / "m"));
    CHECK_THROWS(fs::filesystem_error, "cannot open", smo::load_libsvm(folder / "absent", 5));

    CHECK(smo::to_libsvm(smo::load_libsvm(folder / "m", 5)) == smo::to_libsvm(second));
    CHECK(fs::status(folder / "m").permissions() == permissions);
    CHECK(fs::remove_all(folder) == 2);
}

TEST(an_error_in_loading_names_the_file) {
    namespace fs = std::filesystem;
    const fs::path folder = new_folder();
    const fs::path path = folder / u8"\u6a21.libsvm";
    smo::disk::replace(path, "svm_type c_svc\n");
    CHECK_THROWS(smo::InputError, "\xe6\xa8\xa1.libsvm cannot be read: it ends before",
                 smo::load_libsvm(path, 5));
    CHECK_THROWS(fs::filesystem_error, folder.filename().string(), smo::load_libsvm(folder, 5));
    CHECK(fs::remove_all(folder) == 2);
}
