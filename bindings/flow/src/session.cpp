// SPDX-License-Identifier: GPL-3.0-or-later

#include "session.hpp"

#include "gather.hpp"
#include "log.hpp"
#include "save.hpp"

#include <krylith_mpi.h>

#include <algorithm>
#include <charconv>

namespace krylith {

namespace {

// A run that keeps failing must not fill the disk.
constexpr int most_saved = 10;

void check(KrylithStatus status)
{
    if (status != KRYLITH_STATUS_OK) {
        stop(krylith_last_error());
    }
}

void to_flows_log(KrylithLogLevel level, const char* message, void*) noexcept
{
    (level == KRYLITH_LOG_LEVEL_WARNING ? warn : inform)(message);
}

// The shortest digits that read back to `value`, in any locale.
std::string digits(double value)
{
    char text[32];
    return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

// From -0.5 to 0.5, with no likeness between cells that are near each other.
double noise(std::uint64_t cell)
{
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t spread = cell * golden_ratio;
    return static_cast<std::int64_t>((spread ^ spread >> 32) * golden_ratio) * 0x1p-64;
}

} // namespace

Session::Session(Settings settings, Partition partition)
    : settings_(std::move(settings)), partition_(std::move(partition))
{
    check(krylith_set_log_callback(to_flows_log, nullptr, std::clamp(settings_.verbosity, 0, 4)));
    KrylithSolver* solver = nullptr;
    check(partition_.ranks > 1 ? krylith_solver_create_mpi("{}", partition_.communicator, &solver)
                               : krylith_solver_create("{}", &solver));
    solver_.reset(solver);
    set_options("{\"max_iterations\": " + std::to_string(settings_.max_iterations)
        + ", \"threads\": " + std::to_string(settings_.threads) + ", \"method\": \"" + settings_.method + "\"}");
    set_options(settings_.options);
    set_options("{\"pressure_index\": " + std::to_string(settings_.pressure_index) + "}");
}

KrylithReport Session::solve(const System& system, double tolerance, double* x)
{
    if (tolerance != tolerance_) {
        tolerance_ = tolerance;
        set_options("{\"tolerance\": " + digits(tolerance) + "}");
    }
    // Newer releases accept a failed solve by its reduction, which invalid input leaves as it is here.
    KrylithReport report{};
    report.reduction = 1;
    KrylithStatus status = attempt(system, x, report);
    // The library leaves by itself only a device that it chose. Hours of simulation matter more
    // than the user's choice too.
    if (status == KRYLITH_STATUS_DEVICE_ERROR) {
        warn(krylith_last_error() + std::string("; going on on the CPU"));
        set_options(R"({"backend": "cpu", "device": null, "bitstream": null})");
        status = attempt(system, x, report);
    }
    if (report.device && device_ != report.device) {
        device_ = report.device;
        inform("solving on " + device_);
    }
    // Flow's systems are invalid only where a value is not finite or a well is singular.
    if (status == KRYLITH_STATUS_NOT_CONVERGED || status == KRYLITH_STATUS_INVALID_INPUT) {
        warn(krylith_last_error());
        save(system);
    } else {
        check(status);
    }
    break_ties(x, system.block_size);
    return report;
}

std::string Session::statistics() const
{
    const char* table = nullptr;
    check(krylith_solver_statistics(solver_.get(), KRYLITH_FORMAT_TEXT, &table));
    return std::string("Krylith ") + krylith_version() + (device_.empty() ? "" : " on " + device_) + "\n" + table;
}

KrylithStatus Session::attempt(const System& system, double* x, KrylithReport& report)
{
    const SystemView view(system);
    if (partition_.ranks == 1) {
        return krylith_solver_solve(solver_.get(), view.get(), x, &report);
    }
    std::vector<KrylithNeighbour> neighbours;
    for (const auto& [rank, send, receive] : partition_.neighbours) {
        neighbours.push_back({rank, send.size(), receive.size(), send.data(), receive.data()});
    }
    std::vector<std::int64_t> well_ids;
    for (const Well& well : system.wells) {
        well_ids.push_back(well.id);
    }
    const KrylithDistribution local_columns{true, neighbours.data(), neighbours.size(), well_ids.data()};
    return krylith_solver_solve_distributed(solver_.get(), view.get(), &local_columns, x, &report);
}

void Session::set_options(const std::string& json)
{
    check(krylith_solver_set_options(solver_.get(), json.c_str()));
    options_.push_back(json);
}

// Flow leaves a face out of its Jacobian while both sides have exactly the same pressure. In a uniform
// deck an accurate update keeps such ties, and Newton's method then advances by a cell in each iteration.
// The change is far below the tolerance, and the same in every run and in each copy of a cell.
void Session::break_ties(double* x, std::size_t block_size) const
{
    for (std::size_t cell = 0; cell < partition_.global_ids.size(); ++cell) {
        x[cell * block_size + settings_.pressure_index] *= 1 + 1e-7 * tolerance_ * noise(partition_.global_ids[cell]);
    }
}

void Session::save(const System& system)
{
    if (settings_.failed_folder.empty() || saved_ == most_saved) {
        return;
    }
    const auto folder = std::filesystem::absolute(settings_.failed_folder) / ("failed-" + std::to_string(++saved_));
    const std::optional<SystemCopy> whole = gather(system, partition_);
    if (!whole) {
        return;
    }
    try {
        const std::string command = save_system(whole->view(), options_, folder);
        inform(std::string("saved the system") + (saved_ == most_saved ? ", and will save no more" : "")
            + ". To solve it: " + command);
    } catch (const std::exception& error) {
        warn(std::string("cannot save the failed system: ") + error.what());
    }
}

} // namespace krylith
