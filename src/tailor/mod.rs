//! Fitting a release's addons to one cluster: charts, values, Secrets, patches and image mirrors. It does no I/O.

mod changes;
mod effective;
mod given;
mod image;
pub(crate) mod image_search;
mod merge;
mod mirror;
pub(crate) mod offline;
mod patch;
mod render;
mod settings;
mod target;

pub use changes::{Changes, Outcome};
pub use effective::EffectiveSettings;
pub use given::{GivenValues, Listed, PlannedCopy, Reference, ValuesLayer};
pub use image::{Image, images_of};
pub use render::ChartSource;
pub use settings::{ChartPins, StackSettings};
