// SPDX-License-Identifier: GPL-3.0-or-later
// One simulation's use of Krylith: its options, its lines in Flow's log, and what follows a failure.
#pragma once

#include <krylith.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace krylith {

struct Settings {
    int max_iterations;
    int threads;
    bool use_gmres;
    int verbosity;
    // The user's JSON, which overrides the above.
    std::string options;
    // Where to save failed systems, or empty.
    std::string failed_folder;
};

class Session {
public:
    // Throws if an option is not valid.
    Session(const Settings& settings, double tolerance);

    // Whatever a shorter time step may cure is logged and reported as not converged. The rest throws.
    KrylithReport solve(KrylithSystem system, const std::function<const double*()>& weights, std::size_t pressure_index,
        double tolerance, double* x);

    std::string statistics() const;

private:
    void set_options(const std::string& json);
    void choose_preconditioner(std::size_t cells);
    void save(const KrylithSystem& system, std::size_t pressure_index, double tolerance);

    std::unique_ptr<KrylithSolver, decltype(&krylith_solver_destroy)> solver_{nullptr, krylith_solver_destroy};
    Settings settings_;
    // Options that outrank the adapter's choice of preconditioner, in order.
    std::vector<std::string> overrides_;
    std::string device_, preconditioner_;
    bool prefers_ilu_ = true;
    // Iterations beyond those at which CPR breaks even, less those saved since.
    double lost_iterations_ = 0;
    int saved_ = 0;
};

} // namespace krylith
