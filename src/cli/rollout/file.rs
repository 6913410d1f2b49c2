//! A rollout that is still a file.

use std::io::Read;
use std::path::Path;

use crate::api::ClusterStackRollout;
use crate::cli::Failure;
use crate::engine::yaml;
use crate::limits::Limits;

/// More than an API server takes for one object.
const MAX_BYTES: u64 = 4 << 20;

/// The one ClusterStackRollout among the file's objects. `-` is standard input.
pub fn read(path: &Path, limits: &Limits) -> Result<ClusterStackRollout, Failure> {
    load(path, limits).map_err(|why| format!("{}: {why}", path.display()).into())
}

fn load(path: &Path, limits: &Limits) -> Result<ClusterStackRollout, Failure> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path)?),
    };
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20).into());
    }
    let mut objects = yaml::parse_all(&yaml::decode(&bytes)?, limits)?;
    objects.retain(|object| object["kind"] == "ClusterStackRollout");
    let [object] = &objects[..] else {
        return Err(format!(
            "it must hold one ClusterStackRollout, and has {}",
            objects.len()
        )
        .into());
    };
    let mut unknown = Vec::new();
    let mut note = |field: serde_ignored::Path| unknown.push(field.to_string().replace(".?", ""));
    let fields = serde_ignored::Deserializer::new(object, &mut note);
    let read: Result<ClusterStackRollout, _> = serde_path_to_error::deserialize(fields);
    // A misspelt field would be planned as its default.
    unknown.retain(|field| {
        !["apiVersion", "kind"].contains(&&**field) && !field.starts_with("status")
    });
    if !unknown.is_empty() {
        return Err(format!("a ClusterStackRollout has no field {}", unknown.join(", ")).into());
    }
    let rollout = read?;
    match &rollout.metadata.name {
        Some(_) => Ok(rollout),
        None => Err("metadata.name is missing".into()),
    }
}
