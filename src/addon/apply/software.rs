//! The images that a write leaves in the cluster, where those are not the rendered ones.

use super::writer::Writer;
use crate::addon::render::Rendered;
use crate::addon::render::software::{RenderedSoftware, images_in};
use crate::addon::workload::unreachable;
use crate::cluster::{Desired, LiveObjects};
use crate::problem::Problem;

/// The software of a render whose plain objects are these. An ignored field keeps its live image.
pub async fn as_written(
    rendered: &Rendered,
    objects: &[Desired],
    writer: &Writer<'_>,
) -> Result<RenderedSoftware, Problem> {
    let (policy, state) = (writer.observations.policy, &writer.store.state);
    let with_ignored_image = |object: &Desired| {
        let mut target = policy.target(object.clone(), state);
        (target.ignored.iter()).for_each(|path| path.set(&mut target.object.body, None));
        (images_in(&target.object) != images_in(object)).then_some((object.clone(), target.ignored))
    };
    let ignoring = objects.iter().filter(|it| policy.ignores_fields_of(&it.id));
    let (mut kept, ignored): (Vec<_>, Vec<_>) = ignoring.filter_map(with_ignored_image).unzip();
    let mut live = LiveObjects::default();
    (live.read(&writer.workload.connection, &kept).await).map_err(unreachable)?;
    for (object, paths) in kept.iter_mut().zip(ignored) {
        if let Some(live) = live.get(&object.id) {
            for path in paths {
                path.set(&mut object.body, path.get(live));
            }
        }
    }
    let mut software = rendered.software(objects);
    software.correct(&kept, &rendered.image_secrets);
    Ok(software)
}
