//! Fitting a release's addons to one cluster: charts, values, patches and image mirrors. It does no I/O.

mod changes;
mod effective;
mod image;
mod merge;
mod mirror;
mod patch;
mod render;
mod settings;
mod target;

pub use changes::{Changes, Outcome};
pub use effective::EffectiveSettings;
pub use image::{Image, images_of};
pub use render::ChartSource;
pub use settings::{ChartPins, StackSettings};
