//! Carries out what the policy decides, and tells it what came of that. It decides nothing itself.
//!
//! All ranks see the same facts and the same events, and so take the same course.

use super::devices::Devices;
use super::slots::Slots;
use crate::backend::Refinement;
use crate::matrix::Step;
use crate::model::{Error, InputError, Options, Place, Result, Reuse, Status, Times};
use crate::policy::{Action, Course, Ending, Event, Facts, Hardware, Knowledge};

pub(super) struct Driver<'a> {
    pub options: &'a Options,
    pub step: &'a Step<'a>,
    pub devices: &'a mut Devices,
    pub slots: &'a mut Slots,
    pub times: &'a mut Times,
}

impl Driver<'_> {
    pub async fn run(
        &mut self,
        knowledge: &mut Knowledge,
        reuse: Reuse,
        refinement: &mut Refinement<'_>,
    ) -> Result<Ending> {
        let Self { options, step, .. } = *self;
        let well_strength = &|index: usize, pressure: usize| {
            let well = step.wells.wells.binary_search_by_key(&index, |well| well.index).map(|at| &step.wells.wells[at]);
            well.map_or(0.0, |well| well.strength(step.matrix, pressure))
        };
        let (well_cells, sample) = (&step.wells.layout.cells, step.sample);
        let (ranks, anywhere) = (step.ranks(), &|holds| step.ranks().any(holds));
        let facts = Facts { options, hardware: Hardware::Cpu, sample, well_cells, well_strength, anywhere, reuse };
        if step.rhs_norm == 0.0 {
            self.check_matrix()?;
            return Ok(Course::begin(&mut Knowledge::default(), facts).0.end(Status::Converged));
        }
        let hardware =
            async { Ok(ranks.reduce(self.devices.hardware_for(options, step, self.times).await?, Hardware::and)) };
        let (mut course, mut action) = match ranks.together(hardware).await {
            Ok(hardware) => Course::begin(knowledge, Facts { hardware, ..facts }),
            Err(Error::Device(cause)) => Course::begin_without_the_gpu(knowledge, facts, cause),
            Err(other) => return Err(other),
        };
        loop {
            if course.has_given_up_the_gpu() {
                self.devices.give_up_the_gpu();
            }
            // Their memory may be needed for the next plan.
            course.empty_slots().for_each(|slot| self.slots.put(slot, None));
            let event = match action {
                Action::Finish(outcome) => return Ok(course.end(outcome?)),
                Action::Plan(slot, route) => {
                    match ranks.together(async { self.devices.backend(route, options, step, self.times) }).await {
                        Ok(backend) => {
                            let has_pressure_stage = backend.has_pressure_stage();
                            self.slots.put(slot, Some(backend));
                            Event::Planned { has_pressure_stage }
                        }
                        Err(error) => Event::Failed(error),
                    }
                }
                Action::Attempt(attempt) => {
                    let outcome = async { Ok(self.slots.attempt(attempt, step, refinement, self.times).await?) };
                    let outcome = ranks.together(outcome).await;
                    if outcome.is_err() && ranks.are_several() {
                        refinement.start_afresh();
                    }
                    // A value that is not finite makes the true residual so too. Looking for one only
                    // when an attempt gets nowhere saves every good step a pass over the matrix.
                    let got_somewhere = outcome.as_ref().is_ok_and(|ending| ending.digits_gained > 0.0);
                    if !got_somewhere && let Err(fault) = self.check_matrix() {
                        // What was planned or learnt from such values is worth nothing.
                        (*knowledge, *self.slots) = Default::default();
                        return Err(fault.into());
                    }
                    outcome.map_or_else(Event::Failed, |ending| Event::Attempted(attempt, ending))
                }
            };
            action = course.after(event);
        }
    }

    fn check_matrix(&self) -> Result<(), InputError> {
        self.step.matrix.check_finite(|row, column| Place::Matrix { row, column })?;
        self.step.ranks().wait_for_errors();
        Ok(())
    }
}
