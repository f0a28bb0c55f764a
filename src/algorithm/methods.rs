//! The list of Krylov methods.

use super::bicgstab::Bicgstab;
use super::cg::Cg;
use super::gmres::Gmres;
use super::krylov::Krylov;
use crate::model::{DeviceResult, Method};
use crate::program::Workspace;

pub(crate) fn krylov_method(
    method: Method,
    restart: usize,
    workspace: &mut Workspace,
) -> DeviceResult<Box<dyn Krylov>> {
    Ok(match method {
        Method::Bicgstab | Method::Auto => Box::new(Bicgstab::new(workspace)?),
        Method::Cg => Box::new(Cg::new(workspace)?),
        Method::Gmres => Box::new(Gmres::new(workspace, restart)?),
    })
}
