//! Helm's record of one revision of a release, as Helm 3 and 4 keep it in a Secret.

#[cfg(test)]
mod tests;

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use k8s_openapi::ByteString;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use super::chart::{Chart, Manifest, read_objects};
use super::version::Helm;
use crate::limits::Limits;

/// Several times the record of the largest public charts. A Secret holds 1 MiB of it, packed.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// The most memory that its values, or its objects, may take once they are parsed.
const MAX_PARSED_BYTES: usize = 256 << 20;
const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];

/// One revision of a Helm release. Its values and manifests may be secret.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// `.Release.Name`
    pub name: String,
    /// `.Release.Namespace`
    pub namespace: String,
    /// `.Release.Revision`
    pub version: u32,
    /// How it came about.
    pub info: Info,
    /// The chart, without its subcharts.
    pub chart: RecordedChart,
    /// The values that the user gave.
    #[serde(default, deserialize_with = "null_as_default")]
    pub config: Map<String, Json>,
    /// The objects as YAML, without the hooks and the `crds/` folder.
    #[serde(default)]
    pub manifest: String,
    /// The hooks of every event.
    #[serde(default, deserialize_with = "null_as_default")]
    pub hooks: Vec<RecordedHook>,
    /// None in a record of Helm 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_method: Option<ApplyMethod>,
}

/// What `helm status` shows of a revision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    /// When the release was installed, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_deployed: Option<String>,
    /// When this revision was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_deployed: Option<String>,
    /// Such as `Install complete`.
    #[serde(default)]
    pub description: String,
    /// How far it has come.
    pub status: Status,
}

/// The status of a revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "these are Helm's words")]
pub enum Status {
    #[default]
    Unknown,
    Deployed,
    Superseded,
    Failed,
    Uninstalled,
    Uninstalling,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
}

impl Status {
    /// As in the record, and in the label `status` of its Secret.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Deployed => "deployed",
            Self::Superseded => "superseded",
            Self::Failed => "failed",
            Self::Uninstalled => "uninstalled",
            Self::Uninstalling => "uninstalling",
            Self::PendingInstall => "pending-install",
            Self::PendingUpgrade => "pending-upgrade",
            Self::PendingRollback => "pending-rollback",
        }
    }
}

/// How Helm 4 has written a revision's objects, and so writes those of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApplyMethod {
    /// With a three-way merge, as Helm 3 does.
    #[serde(rename = "csa")]
    ClientSide,
    /// With server-side apply.
    #[serde(rename = "ssa")]
    ServerSide,
}

/// A chart as a record has it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedChart {
    /// `Chart.yaml`. Its `dependencies` are those that were enabled, each named as its alias.
    pub metadata: Map<String, Json>,
    /// `Chart.lock`
    pub lock: Option<Map<String, Json>>,
    /// The files under `templates/`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub templates: Vec<RecordedFile>,
    /// `values.yaml`
    #[serde(default, deserialize_with = "null_as_default")]
    pub values: Map<String, Json>,
    /// `values.schema.json`
    pub schema: Option<ByteString>,
    /// The other files, such as those under `crds/`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub files: Vec<RecordedFile>,
}

impl RecordedChart {
    /// The chart as this Helm would record it.
    pub fn of(chart: &Chart, helm: Helm, limits: &Limits) -> Self {
        let file = |(name, data): (&str, &[u8])| RecordedFile {
            name: name.into(),
            data: ByteString(data.into()),
        };
        let map = |it: Option<&Json>| it.and_then(Json::as_object).cloned().unwrap_or_default();
        let files = chart.files().iter().map(|(name, data)| (&**name, &**data));
        Self {
            metadata: map(Some(&serde_json::json!(chart.metadata()))),
            lock: None,
            templates: chart.template_sources().map(file).collect(),
            values: map(chart.own_values(helm, limits)),
            schema: chart.schema_source().map(|it| ByteString(it.into())),
            files: files.map(file).collect(),
        }
    }
}

/// A file of a chart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedFile {
    /// Its path in the chart. Whoever wrote the record has chosen it, so it may lead anywhere.
    pub name: String,
    /// Its content.
    #[serde(default, deserialize_with = "null_as_default")]
    pub data: ByteString,
}

/// A rendered hook.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedHook {
    /// Its object's name.
    pub name: String,
    /// Its object's kind.
    pub kind: String,
    /// The template that rendered it.
    pub path: String,
    /// Its object, as YAML.
    pub manifest: String,
    /// Such as `pre-delete`.
    pub events: Vec<String>,
    /// Lighter hooks run first.
    pub weight: i64,
    /// Such as `hook-succeeded`.
    pub delete_policies: Vec<String>,
}

/// Go writes an empty list or map as null.
fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Why a record cannot be used, in words that follow its name. No message quotes its content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// It is not what any Helm writes.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// It may be from a Helm that came after 4.
    #[error("has an unknown form: its {0} is not as Helm 3 and 4 write it")]
    UnknownForm(String),
    /// It is beyond the limit.
    #[error("unpacks to more than {} MiB", MAX_UNPACKED_BYTES >> 20)]
    TooLarge,
    /// It is small, but would not be once it is parsed.
    #[error("has more maps and lists than fit into {} MiB", MAX_PARSED_BYTES >> 20)]
    TooManyNodes,
}

impl Record {
    /// Reads the key `release` of a record's Secret.
    pub fn decode(data: &[u8]) -> Result<Self, RecordError> {
        let json = unpack(data)?;
        let reader = &mut serde_json::Deserializer::from_slice(&json);
        let record: Self = serde_path_to_error::deserialize(reader).map_err(|error| {
            if error.inner().is_data() {
                // Below these fields, the path would show keys of the user's.
                let fields = error.path().iter().take(2).map(ToString::to_string);
                let path = fields.collect::<Vec<_>>().join(".");
                RecordError::UnknownForm(if path.is_empty() { "JSON".into() } else { path })
            } else {
                RecordError::Damaged("it is not valid JSON".into())
            }
        })?;
        match record.chart.metadata.get("apiVersion").map(Json::as_str) {
            None | Some(Some("v1" | "v2")) => Ok(record),
            Some(_) => Err(RecordError::UnknownForm("chart's apiVersion".into())),
        }
    }

    /// The key `release` of its Secret.
    pub fn encode(&self) -> Vec<u8> {
        pack(&serde_json::json!(self))
    }

    /// The Helm whose way of writing objects it asks for.
    pub fn helm(&self) -> Helm {
        match self.apply_method {
            Some(ApplyMethod::ServerSide) => Helm::V4,
            Some(ApplyMethod::ClientSide) | None => Helm::V3,
        }
    }

    /// An encoded record with another status. It keeps the fields that this type lacks.
    pub fn with_status(data: &[u8], status: Status) -> Result<Vec<u8>, RecordError> {
        let mut record: Json = serde_json::from_slice(&unpack(data)?).unwrap_or_default();
        let field = record.pointer_mut("/info/status");
        *field.ok_or_else(|| RecordError::UnknownForm("info".into()))? = status.as_str().into();
        Ok(pack(&record))
    }

    /// The objects of the manifest, and then the hooks.
    pub fn objects(&self, limits: &Limits) -> Result<[Vec<Manifest>; 2], RecordError> {
        let damaged = |error: super::chart::Error| RecordError::Damaged(error.to_string());
        let hooks = self.hooks.iter().map(|it| (&*it.path, &*it.manifest));
        check_nodes(
            (hooks.clone().map(|(_, it)| it).chain([&*self.manifest])).flat_map(str::bytes),
        )?;
        Ok([
            read_objects([("manifest", &*self.manifest)], limits).map_err(damaged)?,
            read_objects(hooks, limits).map_err(damaged)?,
        ])
    }
}

fn unpack(data: &[u8]) -> Result<Vec<u8>, RecordError> {
    let damaged = |why: &str| RecordError::Damaged(why.into());
    let packed = (BASE64_STANDARD.decode(data)).map_err(|_| damaged("it is not base64"))?;
    // Helm reads a record that is not packed, too.
    if !packed.starts_with(&GZIP_MAGIC) {
        return check_nodes(packed.iter().copied()).map(|()| packed);
    }
    let mut json = Vec::new();
    let mut reader = GzDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES + 1);
    (reader.read_to_end(&mut json)).map_err(|_| damaged("its gzip data is cut or changed"))?;
    if reader.limit() == 0 {
        return Err(RecordError::TooLarge);
    }
    check_nodes(json.iter().copied()).map(|()| json)
}

/// Refuses JSON or YAML that may be too large once it is parsed, where a map of a few bytes takes
/// several hundred. The signs are counted inside strings too, which is only stricter.
fn check_nodes(text: impl Iterator<Item = u8>) -> Result<(), RecordError> {
    let cost = |sign| match sign {
        b'{' | b':' | b'?' => 400,
        b'[' | b'-' | b',' => 128,
        _ => 0,
    };
    (text.map(cost).sum::<usize>() <= MAX_PARSED_BYTES)
        .then_some(())
        .ok_or(RecordError::TooManyNodes)
}

fn pack(record: &Json) -> Vec<u8> {
    let (json, mut packed) = (record.to_string(), Vec::new());
    // Reading from memory cannot fail.
    let _ = GzEncoder::new(json.as_bytes(), Compression::best()).read_to_end(&mut packed);
    BASE64_STANDARD.encode(packed).into_bytes()
}
