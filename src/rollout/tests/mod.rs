//! Which revision each cluster of a small fleet gets, through both decisions.

mod commits;
mod faults;
mod labels;
mod patience;
mod proof;
mod returns;
mod routes;
mod settings;
mod updates;

use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::ClusterState;
use super::fixture::{Happening, World, settings_of};
use crate::addon::SyncMode;
use crate::api::annotation;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

const V1: &str = "34-v1 v1.34.1";
const V2: &str = "34-v2 v1.34.1";

type Edit = fn(&mut World);

fn unhealthy() -> Problem {
    Problem::wait(Reason::Unhealthy, "its pods crash")
}

fn two_waves(mut dev: Json, mut prod: Json) -> Json {
    (dev["name"], prod["name"]) = ("dev".into(), "prod".into());
    json!({"stack": "34", "progressDeadline": "1m", "waves": [dev, prod]})
}

fn plain() -> Json {
    two_waves(json!({}), json!({}))
}

/// Clusters at `v1`, one for each wave that is named, under a rollout that has nothing to do.
fn fleet(waves: &str, spec: Json) -> World {
    let mut world = World::new(&[V1]);
    for wave in waves.split(' ') {
        world.add_cluster(wave, V1);
    }
    world.roll_out(spec);
    world.run(1);
    world
}

fn settings(world: &World) -> Vec<u64> {
    world
        .clusters
        .iter()
        .map(|it| settings_of(it.revision()))
        .collect()
}

/// The state's name, or the reason of its problem.
fn describe(state: &ClusterState) -> String {
    state
        .problem()
        .map_or_else(|| format!("{state:?}"), |it| format!("{}: {it}", it.reason))
}

fn failure(world: &World) -> Option<&str> {
    world.progress()?.failure()
}
