// SPDX-License-Identifier: GPL-3.0-or-later
// One simulation's use of Krylith: its options, its lines in Flow's log, and what follows a failure.
#pragma once

#include "partition.hpp"

#include <memory>
#include <string>

namespace krylith {

struct Settings {
    double tolerance;
    std::size_t pressure_index;
    int max_iterations;
    int threads;
    std::string method;
    int verbosity;
    // The user's JSON, which overrides the iteration limit, the threads and the method.
    std::string options;
    // Where to save failed systems, or empty.
    std::string failed_folder;
};

// All ranks make one together, and solve together.
class Session {
public:
    Session(Settings settings, Partition partition);

    // Whatever a shorter time step may cure is logged and reported as not converged. The rest stops the run.
    KrylithReport solve(const System& system, double tolerance, double* x);

    const Settings& settings() const { return settings_; }
    std::string statistics() const;

private:
    KrylithStatus attempt(const System& system, double* x, KrylithReport& report);
    void set_options(const std::string& json);
    void break_ties(double* x, std::size_t block_size) const;
    void save(const System& system);

    Settings settings_;
    Partition partition_;
    std::unique_ptr<KrylithSolver, decltype(&krylith_solver_destroy)> solver_{nullptr, krylith_solver_destroy};
    // The JSON objects that the solver was given, in order.
    std::vector<std::string> options_;
    double tolerance_ = -1;
    std::string device_;
    int saved_ = 0;
};

} // namespace krylith
