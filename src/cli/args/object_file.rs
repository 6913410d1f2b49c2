//! One of our resources that is still a file. It is held to its CRD, as the API server would hold it.

use std::path::Path;

use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::api::validate_object;
use crate::cli::Failure;
use crate::helm::yaml;
use crate::limits::Limits;
use crate::release::{Fault, disk};

/// More than an API server takes for one object.
const MAX_BYTES: u64 = 4 << 20;

/// The one object of the kind among those in the file. `-` is standard input.
pub fn read<K: Resource<DynamicType = ()> + DeserializeOwned>(
    path: &Path,
    limits: &Limits,
) -> Result<K, Failure> {
    let (file, kind) = (path.to_string_lossy(), K::kind(&()));
    let bytes = match &*file {
        "-" => disk::read_stream(path, std::io::stdin(), limits)?,
        _ => disk::read_file(path, limits)?,
    };
    let fault = |message: String| Fault::new(&*file, message);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(fault(format!("is larger than {} MiB", MAX_BYTES >> 20)).into());
    }
    let text = yaml::decode(&bytes).map_err(|error| Fault::of_yaml(&file, "", &error))?;
    let mut objects =
        yaml::parse_all(&text, limits).map_err(|error| Fault::of_yaml(&file, &text, &error))?;
    objects.retain(|object| object["kind"] == *kind);
    let count = objects.len();
    let [object] = <[Json; 1]>::try_from(objects)
        .map_err(|_| fault(format!("must hold one {kind}, and has {count}")))?;
    validate_object(object).map_err(|why| fault(why).into())
}
