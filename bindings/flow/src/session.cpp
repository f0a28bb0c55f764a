// SPDX-License-Identifier: GPL-3.0-or-later

#include "session.hpp"

#include <opm/common/OpmLog/OpmLog.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <stdexcept>

namespace krylith {

namespace {

// A run that keeps failing must not fill the disk.
constexpr int most_saved = 10;

// In Flow, CPR also costs the true-IMPES weights, which the library's own choice cannot see. So a
// small deck starts with ILU0 and no weights, and keeps it while that is the cheaper of the two.
constexpr std::size_t small_deck_cells = 20'000;
constexpr double break_even_iterations = 12;
constexpr double most_lost_iterations = 20;

const std::string prefix = "Krylith: ";

void check(KrylithStatus status)
{
    if (status != KRYLITH_STATUS_OK) {
        throw std::runtime_error(prefix + krylith_last_error());
    }
}

void to_flows_log(KrylithLogLevel level, const char* message, void*) noexcept
{
    if (level == KRYLITH_LOG_LEVEL_WARNING) {
        Opm::OpmLog::warning(prefix + message);
    } else {
        Opm::OpmLog::info(prefix + message);
    }
}

// The shortest digits that read back to `value`, in any locale.
std::string digits(double value)
{
    char text[32];
    return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

std::string shell_word(const std::filesystem::path& path)
{
    std::string word = "'";
    for (const char letter : path.string()) {
        word += letter == '\'' ? "'\\''" : std::string(1, letter);
    }
    return word + "'";
}

} // namespace

Session::Session(const Settings& settings, double tolerance) : settings_(settings), overrides_{settings.options}
{
    check(krylith_set_log_callback(to_flows_log, nullptr, std::clamp(settings.verbosity, 0, 4)));
    const std::string from_flow = "{\"tolerance\": " + digits(tolerance)
        + ", \"max_iterations\": " + std::to_string(settings.max_iterations)
        + ", \"threads\": " + std::to_string(settings.threads)
        + ", \"preconditioner\": \"ilu0\", \"method\": " + (settings.use_gmres ? "\"gmres\"}" : "\"auto\"}");
    KrylithSolver* solver = nullptr;
    check(krylith_solver_create(from_flow.c_str(), &solver));
    solver_.reset(solver);
    set_options(settings.options);
}

KrylithReport Session::solve(KrylithSystem system, const std::function<const double*()>& weights,
    std::size_t pressure_index, double tolerance, double* x)
{
    choose_preconditioner(system.matrix.rows);
    // The user's options may have chosen another, which only a report tells.
    system.cpr_weights = prefers_ilu_ && preconditioner_ == "ilu0" ? nullptr : weights();
    set_options(
        "{\"tolerance\": " + digits(tolerance) + ", \"pressure_index\": " + std::to_string(pressure_index) + "}");
    KrylithReport report{};
    KrylithStatus status = krylith_solver_solve(solver_.get(), &system, x, &report);
    // The library leaves by itself only a device that it chose. Hours of simulation matter more
    // than the user's choice too.
    if (status == KRYLITH_STATUS_DEVICE_ERROR) {
        Opm::OpmLog::warning(prefix + krylith_last_error() + "; going on on the CPU");
        set_options(overrides_.emplace_back(R"({"backend": "cpu", "device": null, "bitstream": null})"));
        status = krylith_solver_solve(solver_.get(), &system, x, &report);
    }
    preconditioner_ = report.preconditioner ? report.preconditioner : "";
    lost_iterations_ = std::max(0.0, lost_iterations_ + report.iterations - break_even_iterations);
    if (status == KRYLITH_STATUS_NOT_CONVERGED) {
        lost_iterations_ = INFINITY;
    }
    if (report.device && device_ != report.device) {
        device_ = report.device;
        Opm::OpmLog::info(prefix + "solving on " + device_);
    }
    // Flow's systems are invalid only where a value is not finite.
    if (status == KRYLITH_STATUS_NOT_CONVERGED || status == KRYLITH_STATUS_INVALID_INPUT) {
        Opm::OpmLog::warning(prefix + krylith_last_error());
        save(system, pressure_index, tolerance);
    } else {
        check(status);
    }
    return report;
}

std::string Session::statistics() const
{
    const char* table = nullptr;
    check(krylith_solver_statistics(solver_.get(), KRYLITH_FORMAT_TEXT, &table));
    return std::string("Krylith ") + krylith_version() + (device_.empty() ? "" : " on " + device_) + "\n" + table;
}

void Session::set_options(const std::string& json)
{
    check(krylith_solver_set_options(solver_.get(), json.c_str()));
}

void Session::choose_preconditioner(std::size_t cells)
{
    if (prefers_ilu_ && (cells > small_deck_cells || lost_iterations_ > most_lost_iterations)) {
        prefers_ilu_ = false;
        set_options(R"({"preconditioner": "auto"})");
        for (const auto& options : overrides_) {
            set_options(options);
        }
    }
}

void Session::save(const KrylithSystem& system, std::size_t pressure_index, double tolerance)
{
    if (settings_.failed_folder.empty() || saved_ == most_saved) {
        return;
    }
    const auto folder = std::filesystem::absolute(settings_.failed_folder) / ("failed-" + std::to_string(++saved_));
    if (krylith_system_save(&system, folder.c_str()) != KRYLITH_STATUS_OK) {
        Opm::OpmLog::warning(prefix + "cannot save the failed system: " + krylith_last_error());
        return;
    }
    Opm::OpmLog::info(prefix + "saved the system" + (saved_ == most_saved ? ", and will save no more" : "")
        + ". To solve it: cd " + shell_word(folder) + " && krylith solve matrix.npz rhs.npy --wells wells.json"
        + " --pressure-index " + std::to_string(pressure_index) + " --tolerance " + digits(tolerance)
        + " --max-iterations " + std::to_string(settings_.max_iterations));
}

} // namespace krylith
