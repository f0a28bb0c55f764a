// SPDX-License-Identifier: GPL-3.0-or-later
// The functions of libopmsimulators that choose the solver, make it, and end the log. Preloading replaces them.

#include "original.hpp"
#include "solver.hpp"

#include <opm/common/OpmLog/OpmLog.hpp>
#include <opm/simulators/linalg/FlowLinearSolverParameters.hpp>
#include <opm/simulators/linalg/PropertyTree.hpp>
#include <opm/simulators/timestepping/SimulatorReport.hpp>

#include <omp.h>

#include <cstdlib>
#include <numeric>

// What differs between the releases' signatures. Each list is written as parameters and as arguments.
#if FLOW_RELEASE >= 202604
#define TREE_PARAMETERS bool first, bool second, bool third
#define TREE_ARGUMENTS first, second, third
#else
#define TREE_PARAMETERS bool first, bool second
#define TREE_ARGUMENTS first, second
#endif

#if FLOW_RELEASE >= 202510
#define CREATE_PARAMETERS bool force_serial, Comm *communication
#define CREATE_ARGUMENTS force_serial, communication
#define TRAILER_PARAMETERS const SimulatorReport& report
#define TRAILER_ARGUMENTS report
#elif FLOW_RELEASE >= 202410
#define CREATE_PARAMETERS bool force_serial, Comm &communication
#define CREATE_ARGUMENTS force_serial, communication
#define TRAILER_PARAMETERS const SimulatorReport &report, const SimulatorReportSingle &local_report
#define TRAILER_ARGUMENTS report, local_report
#else
#define CREATE_PARAMETERS Comm& communication
#define CREATE_ARGUMENTS communication
#endif

namespace krylith {

namespace {

// What the launcher gives to --linear-solver. Flow alone knows no such solver, so it stops if a hook is missed.
const std::string solver_name = "krylith";
constexpr int largest_block = 6;

// It outlives Flow's solver objects, which may be rebuilt at each solve. It is never destroyed,
// because a GPU's driver may be gone by the time static destructors run.
Session* session = nullptr;

std::string environment(const char* name, const char* otherwise)
{
    const char* value = std::getenv(name);
    return value ? value : otherwise;
}

Settings settings_of(const Opm::PropertyTree& tree, std::size_t pressure_index)
{
    Settings settings;
    settings.tolerance = tree.get<double>("tol");
    settings.max_iterations = tree.get<int>("maxiter");
    settings.pressure_index = pressure_index;
    // mpirun may have bound this rank to fewer cores than Flow has threads.
    settings.threads = std::min(omp_get_max_threads(), omp_get_num_procs());
    settings.method = tree.get<std::string>("method");
    settings.verbosity = tree.get<int>("verbosity");
    settings.options = environment("KRYLITH_FLOW_OPTIONS", "{}");
    settings.failed_folder = environment("KRYLITH_FLOW_SAVE_FAILED", "");
    return settings;
}

Partition partition_of(const Communication& communication, std::size_t cells)
{
    const auto& ranks = communication.communicator();
    Partition partition{ranks, ranks.rank(), ranks.size(), Indices(cells), {}};
    if (partition.ranks == 1) {
        std::iota(partition.global_ids.begin(), partition.global_ids.end(), 0);
        return partition;
    }
    for (const auto& cell : communication.indexSet()) {
        partition.global_ids[cell.local().local()] = cell.global();
    }
    constexpr auto owner = Dune::OwnerOverlapCopyAttributeSet::owner;
    for (const auto& [rank, lists] : communication.remoteIndices()) {
        Neighbour neighbour{rank, {}, {}};
        // Both ranks list the cells that they share in the same order. A third may own some.
        for (const auto& shared : *lists.first) {
            const auto& ours = shared.localIndexPair().local();
            if (ours.attribute() == owner) {
                neighbour.send.push_back(ours.local());
            } else if (shared.attribute() == owner) {
                neighbour.receive.push_back(ours.local());
            }
        }
        if (!neighbour.send.empty() || !neighbour.receive.empty()) {
            partition.neighbours.push_back(std::move(neighbour));
        }
    }
    return partition;
}

[[maybe_unused]] Partition partition_of(const Communication* communication, std::size_t cells)
{
    return partition_of(*communication, cells);
}

std::string statistics()
{
    return session ? '\n' + session->statistics() + '\n' : "";
}

} // namespace

} // namespace krylith

namespace Opm {

// Flow calls this with its options already parsed, from the command line or a parameter file.
PropertyTree setupPropertyTree(FlowLinearSolverParameters parameters, TREE_PARAMETERS)
{
    static const auto flows = krylith::original(&setupPropertyTree);
    // Subdomains and geomechanics have solvers of their own.
    if (parameters.linsolver_ != krylith::solver_name) {
        return flows(parameters, TREE_ARGUMENTS);
    }
    if (parameters.accelerator_mode_ != "none") {
        krylith::stop("--accelerator-mode chooses one of Flow's own solvers; leave it out, or run flow");
    }
    PropertyTree tree;
    tree.put("solver", krylith::solver_name);
    // The default tolerance of newer releases is that of their default solver, and not their option's.
    parameters.linsolver_ = "cprw";
    tree.put("tol", flows(parameters, TREE_ARGUMENTS).get<double>("tol"));
    tree.put("maxiter", parameters.linear_solver_maxiter_);
    tree.put<std::string>("method", parameters.newton_use_gmres_ ? "gmres" : "auto");
    // Above 10, Flow itself dumps each system.
    tree.put("verbosity", parameters.linear_solver_verbosity_);
    // Flow hands over its weights only to a preconditioner that it takes for CPR.
    tree.put<std::string>("preconditioner.type", "cpr");
    tree.put<std::string>("preconditioner.weight_type", "trueimpes");
    return tree;
}

namespace detail {

// Flow's class has this layout in every release. Its header is slow to compile, and incomplete in 2022.10.
template <class M, class V, class Comm> struct FlexibleSolverInfo {
    std::unique_ptr<Dune::InverseOperator<V, V>> solver;
    std::unique_ptr<Dune::AssembledLinearOperator<M, V, V>> unused_operator;
    std::unique_ptr<krylith::WellOperator<V>> wells;
    Dune::PreconditionerWithUpdate<V, V>* preconditioner;
    std::size_t own_cells;

    void create(const M& matrix, bool parallel, const PropertyTree& tree, std::size_t pressure_index,
        std::function<V()> weights, CREATE_PARAMETERS)
    {
        using namespace krylith;
        if (tree.get<std::string>("solver", "") != solver_name) {
            static const auto flows = original(&FlexibleSolverInfo::create);
            return flows(this, matrix, parallel, tree, pressure_index, std::move(weights), CREATE_ARGUMENTS);
        }
        constexpr int size = V::block_type::dimension;
        if constexpr (size > largest_block) {
            stop("this model has " + std::to_string(size) + " unknowns in a cell, and Krylith takes at most "
                + std::to_string(largest_block) + "; run it with flow");
        } else {
            if (!session) {
                session = new Session(settings_of(tree, pressure_index), partition_of(communication, matrix.N()));
            }
            const std::size_t rows = parallel ? own_cells : matrix.N();
            auto ours = std::make_unique<Solver<size>>(*session, matrix, rows, wells.get(), std::move(weights));
            preconditioner = &ours->preconditioner;
            solver = std::move(ours);
        }
    }
};

#define HOOK_SOLVER(N)                                                                                                 \
    template struct FlexibleSolverInfo<krylith::Matrix<N>, krylith::Vector<N>, krylith::Communication>;
HOOK_SOLVER(1)
HOOK_SOLVER(2)
HOOK_SOLVER(3)
HOOK_SOLVER(4)
HOOK_SOLVER(5)
HOOK_SOLVER(6)
HOOK_SOLVER(7)

} // namespace detail

// The summary that ends Flow's log. Only what the program itself calls is sure to be replaced.
#if FLOW_RELEASE >= 202410
void printFlowTrailer(int ranks, int threads, double setup_seconds, double reading_seconds, TRAILER_PARAMETERS)
{
    krylith::original(&printFlowTrailer)(ranks, threads, setup_seconds, reading_seconds, TRAILER_ARGUMENTS);
    OpmLog::info(krylith::statistics());
}
#else
void SimulatorReport::reportFullyImplicit(std::ostream& log) const
{
    krylith::original(&SimulatorReport::reportFullyImplicit)(this, log);
    log << krylith::statistics();
}
#endif

} // namespace Opm
