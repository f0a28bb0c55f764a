//! Water pushes oil through uneven rock: the simulator behind the viewer and the web page.
//!
//! A front end draws and edits a [`Scene`], while a [`Simulator`] advances it without blocking.

mod equations;
mod rock;
mod scene;
mod simulator;

pub use equations::{Role, Well};
pub use rock::{HEIGHT, WIDTH};
pub use scene::{Map, PRECONDITIONERS, Scene, SharedScene};
pub use simulator::Simulator;
