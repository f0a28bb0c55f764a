// SPDX-License-Identifier: GPL-3.0-or-later
// The functions of libopmsimulators that this library replaces when it is preloaded.

#include "solver.hpp"

#include <opm/simulators/linalg/FlexibleSolver.hpp>
#include <opm/simulators/linalg/FlowLinearSolverParameters.hpp>
#include <opm/simulators/linalg/setupPropertyTree.hpp>
#include <opm/simulators/timestepping/SimulatorReport.hpp>

#include <dlfcn.h>
#include <mpi.h>
#include <omp.h>

#include <cstdlib>
#include <iostream>

namespace {

// It outlives Flow's solver objects, which may be rebuilt at each solve. It is never destroyed,
// because a GPU's driver may be gone by the time static destructors run.
krylith::Session* session = nullptr;

void refuse_several_ranks()
{
    int ranks = 1, rank = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (ranks == 1) {
        return;
    }
    if (rank == 0) {
        std::cerr << "krylith-flow: this run has " << ranks << " MPI ranks, but Krylith solves on one. "
                  << "Start it without mpirun, and use --threads-per-process." << std::endl;
    }
    // This waits for every rank, so none is killed before the message is out.
    MPI_Finalize();
    std::_Exit(2);
}

std::string environment(const char* name, const char* otherwise)
{
    const char* value = std::getenv(name);
    return value ? value : otherwise;
}

} // namespace

// Flow calls this with its options already parsed, from the command line or a parameter file.
Opm::PropertyTree Opm::setupPropertyTree(FlowLinearSolverParameters parameters, bool, bool)
{
    refuse_several_ranks();
    if (!session) {
        krylith::Settings settings;
        settings.max_iterations = parameters.linear_solver_maxiter_;
        settings.threads = omp_get_max_threads();
        settings.use_gmres = parameters.newton_use_gmres_;
        settings.verbosity = parameters.linear_solver_verbosity_;
        settings.options = environment("KRYLITH_FLOW_OPTIONS", "{}");
        settings.failed_folder = environment("KRYLITH_FLOW_SAVE_FAILED", "");
        session = new krylith::Session(settings, parameters.linear_solver_reduction_);
    }
    PropertyTree tree;
    tree.put<std::string>("solver", "krylith");
    tree.put("tol", parameters.linear_solver_reduction_);
    tree.put("maxiter", parameters.linear_solver_maxiter_);
    // Above 10, Flow itself dumps each system.
    tree.put("verbosity", parameters.linear_solver_verbosity_);
    // Flow hands over its weights only to a preconditioner that it takes for CPR.
    tree.put<std::string>("preconditioner.type", "cpr");
    tree.put<std::string>("preconditioner.weight_type", "trueimpes");
    return tree;
}

// The summary that ends Flow's log.
void Opm::SimulatorReport::reportFullyImplicit(std::ostream& log) const
{
    using Original = void (*)(const SimulatorReport*, std::ostream&);
    if (void* original = dlsym(RTLD_NEXT, "_ZNK3Opm15SimulatorReport19reportFullyImplicitERSo")) {
        reinterpret_cast<Original>(original)(this, log);
    }
    if (session) {
        log << '\n' << session->statistics() << '\n';
    }
}

#define KRYLITH_REPLACE_CONSTRUCTOR(Operator)                                                                          \
    template <>                                                                                                        \
    Dune::FlexibleSolver<Operator>::FlexibleSolver(                                                                    \
        Operator& op, const Opm::PropertyTree& tree, const std::function<VectorType()>& weights, std::size_t pressure) \
        : linearoperator_for_solver_(&op)                                                                              \
        , preconditioner_(std::make_shared<krylith::NoPreconditioner<VectorType>>())                                   \
        , linsolver_(std::make_shared<krylith::Solver<VectorType::block_type::dimension>>(                             \
              *session, op, weights, pressure, tree.get<double>("tol")))                                               \
    {                                                                                                                  \
    }

#define KRYLITH_REPLACE_CONSTRUCTORS(N)                                                                                \
    KRYLITH_REPLACE_CONSTRUCTOR(krylith::WithWells<N>)                                                                 \
    KRYLITH_REPLACE_CONSTRUCTOR(krylith::MatrixAlone<N>)

KRYLITH_REPLACE_CONSTRUCTORS(1)
KRYLITH_REPLACE_CONSTRUCTORS(2)
KRYLITH_REPLACE_CONSTRUCTORS(3)
KRYLITH_REPLACE_CONSTRUCTORS(4)
KRYLITH_REPLACE_CONSTRUCTORS(5)
KRYLITH_REPLACE_CONSTRUCTORS(6)
