// Solves a row of cells with a well, CPR weights and 64-bit indices, over several steps.

#include <krylith.h>

#include <cstdint>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

static void check(KrylithStatus status)
{
    if (status != KRYLITH_STATUS_OK) {
        throw std::runtime_error(krylith_last_error());
    }
}

int main()
try {
    constexpr std::int64_t cells = 1000;
    constexpr std::size_t unknowns = 2;
    std::vector<std::int64_t> row_offsets{0}, columns;
    std::vector<double> values;
    for (std::int64_t cell = 0; cell < cells; ++cell) {
        for (const auto other : {cell - 1, cell, cell + 1}) {
            if (other == cell) {
                columns.push_back(other);
                values.insert(values.end(), {2.01, 0.1, 0.4, 1.0});
            } else if (other >= 0 && other < cells) {
                columns.push_back(other);
                values.insert(values.end(), {-1.0, 0.0, -0.2, 0.0});
            }
        }
        row_offsets.push_back(columns.size());
    }
    const std::vector<double> rhs(cells * unknowns, 1.0), weights(cells * unknowns, 0.5);
    std::vector<double> x(rhs.size());

    // One equation, which joins the pressures of the first and the last cell.
    const std::int64_t perforated[] = {0, cells - 1};
    const double coupling[] = {1, 0, 1, 0};
    double d = 4;
    KrylithWell well{};
    well.perforations = 2;
    well.equations = 1;
    well.index_bits = 64;
    well.cells = perforated;
    well.b = well.c = coupling;
    well.d = &d;

    KrylithSystem system{};
    system.matrix = {unknowns, cells, columns.size(), 64, row_offsets.data(), columns.data(), values.data(), false};
    system.rhs = rhs.data();
    system.wells = &well;
    system.well_count = 1;
    system.cpr_weights = weights.data();

    KrylithSolver* handle;
    check(krylith_solver_create(R"({"preconditioner": "cpr", "pressure_index": 0, "tolerance": 1e-8})", &handle));
    const std::unique_ptr<KrylithSolver, decltype(&krylith_solver_destroy)> solver(handle, krylith_solver_destroy);
    for (int step = 0; step < 3; ++step, d *= 2) {
        KrylithReport report;
        check(krylith_solver_solve(solver.get(), &system, x.data(), &report));
        std::cout << report.iterations << " iterations on " << report.device << ", x[0] = " << x[0] << '\n';
    }
    const char* statistics;
    check(krylith_solver_statistics(solver.get(), KRYLITH_FORMAT_TEXT, &statistics));
    std::cout << statistics << '\n';
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
