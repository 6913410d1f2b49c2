//! Finds the charts and images in a render.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::values::Secrets;
use crate::api::ChartVersion;
use crate::cluster::{Desired, ObjectId};
use crate::helm::{Chart, ChartMetadata, Manifest};
use crate::tailor::{Image, images_of};
use crate::text::shorten;

/// The bound on a chart's name and on its version. Helm has none.
const MAX_NAME_BYTES: usize = 128;

/// A chart, and those of its subcharts that have rendered an object.
#[derive(Clone, Default)]
pub struct RenderedCharts {
    pub chart: ChartVersion,
    pub subcharts: Vec<ChartVersion>,
}

impl RenderedCharts {
    pub fn of(chart: &Chart, objects: &[Manifest]) -> Self {
        let version = |it: &ChartMetadata| ChartVersion {
            name: shorten(&it.name, MAX_NAME_BYTES),
            version: shorten(&it.version, MAX_NAME_BYTES),
        };
        let subcharts = chart.subcharts_of(objects).into_iter().map(version);
        Self {
            chart: version(chart.metadata()),
            subcharts: subcharts.collect::<BTreeSet<_>>().into_iter().collect(),
        }
    }
}

/// The software in a render that is about to be written.
pub struct RenderedSoftware {
    pub charts: RenderedCharts,
    pub objects: Vec<RenderedObject>,
    /// A hook that has started since then is of this render.
    pub found_at: Timestamp,
}

/// One object of a render, with its images.
pub struct RenderedObject {
    pub id: ObjectId,
    /// As the inventory has it once the object is applied. None for a hook.
    pub digest: Option<String>,
    pub images: Vec<String>,
    /// Whether an image is left out, because it has a value from a Secret.
    pub has_withheld: bool,
}

impl RenderedSoftware {
    pub fn of<'a>(
        charts: &RenderedCharts,
        plain: &[Desired],
        hooks: impl Iterator<Item = &'a Desired>,
        secrets: &Secrets,
    ) -> Self {
        let plain = (plain.iter()).map(|it| RenderedObject::of(it, Some(&it.digest), secrets));
        let hooks = hooks.map(|it| RenderedObject::of(it, None, secrets));
        Self {
            charts: charts.clone(),
            objects: plain.chain(hooks).collect(),
            found_at: Timestamp::now(),
        }
    }

    /// Takes the images of these objects in place of those that were rendered for them.
    pub fn correct(&mut self, objects: &[Desired], secrets: &Secrets) {
        for object in objects {
            let own =
                (self.objects.iter_mut()).filter(|it| it.id == object.id && it.digest.is_some());
            own.for_each(|it| *it = RenderedObject::of(object, Some(&object.digest), secrets));
        }
    }
}

pub fn images_in(object: &Desired) -> Vec<Image> {
    // CRDs are most of a chart's bytes, and name no image.
    images_of((!object.id.is_crd()).then(|| Manifest {
        source: String::new(),
        object: object.body.clone(),
    }))
}

impl RenderedObject {
    fn of(object: &Desired, digest: Option<&String>, secrets: &Secrets) -> Self {
        let found = images_in(object);
        let shown = found.iter().filter(|it| !secrets.show_in(it));
        let images: Vec<_> = shown.map(ToString::to_string).collect();
        Self {
            id: object.id.clone(),
            digest: digest.cloned(),
            has_withheld: images.len() < found.len(),
            images,
        }
    }
}
