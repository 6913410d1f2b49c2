//! From files to a chart.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use serde_json::Value as Json;

use super::fields::{self, Read};
use super::file_names::{CHART_FILE, REQUIREMENTS_FILE, SCHEMA_FILE, VALUES_FILE};
use super::folder::{self, OrderedFiles};
use super::ignore::{HELMIGNORE, Ignore};
use super::metadata::{Metadata, read_dependencies};
use super::schema::Schema;
use super::values_file::ValuesFile;
use super::{Chart, Error, is_partial};
use crate::helm::archive::{self, Allowance, Files};
use crate::helm::template::TemplateParser;
use crate::helm::yaml;
use crate::limits::{Exceeded, Limits};

impl Chart {
    /// Loads a packaged chart.
    pub fn from_archive(packed: &[u8], limits: &Limits) -> Result<Self, Error> {
        let allowance = &mut Allowance::new(limits);
        Loader::new(allowance, limits).archive(packed, 0)
    }

    /// Loads the files of a chart's folder, without those that its `.helmignore` names.
    pub fn from_files(
        files: Files,
        allowance: &mut Allowance,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let rules = files.get(HELMIGNORE).cloned().unwrap_or_default();
        let ignore = Ignore::parse(&rules, limits)?;
        let mut ordered = OrderedFiles::new();
        for (path, content) in files {
            if !ignore.hides_file_or_its_folders(&path)? {
                ordered.push((path, content));
            }
        }
        ordered.sort_by(|a, b| a.0.split('/').cmp(b.0.split('/')));
        Loader::new(allowance, limits).chart(ordered, 0)
    }

    /// Loads a chart's folder, without the files that its `.helmignore` names. Links are followed.
    pub fn from_dir(path: &Path, limits: &Limits) -> Result<Self, Error> {
        let allowance = &mut Allowance::new(limits);
        let ordered = folder::read(path, allowance, limits)?;
        Loader::new(allowance, limits).chart(ordered, 0)
    }
}

struct Loader<'a> {
    allowance: &'a mut Allowance,
    limits: &'a Limits,
    parser: TemplateParser,
}

impl<'a> Loader<'a> {
    fn new(allowance: &'a mut Allowance, limits: &'a Limits) -> Self {
        Self {
            allowance,
            limits,
            parser: TemplateParser::new(limits),
        }
    }

    fn archive(&mut self, packed: &[u8], depth: u64) -> Result<Chart, Error> {
        let mut ordered = archive::unpack_in_order(packed, self.allowance)?;
        // An archive of `.` has no wrapping folder left.
        if !ordered.iter().any(|(path, _)| path == CHART_FILE) {
            for (path, _) in &mut ordered {
                let outside = || Error::in_file(path, "lies outside the chart's folder");
                let slash = path.find('/').ok_or_else(outside)?;
                path.drain(..=slash);
            }
        }
        self.chart(ordered, depth)
    }

    fn chart(&mut self, ordered: OrderedFiles, depth: u64) -> Result<Chart, Error> {
        if depth > self.limits.subchart_depth {
            return Err(Exceeded::SubchartDepth(self.limits.subchart_depth).into());
        }
        let Sorted {
            mut files,
            templates,
            crds,
            subcharts,
        } = Sorted::new(ordered);
        let metadata = self.metadata(&mut files)?;
        let values = match files.remove(VALUES_FILE) {
            Some(content) => ValuesFile::read(&content, self.limits)?,
            None => ValuesFile::default(),
        };
        let schema = files.remove(SCHEMA_FILE).map(Schema::new);
        let templates = templates
            .into_iter()
            .filter(|(path, _)| is_partial(path) || !metadata.is_library())
            .map(|(path, source)| {
                let parsed = self.parser.parse(&path, &source);
                (path, parsed)
            })
            .collect();
        let subcharts = subcharts
            .into_iter()
            .map(|(name, ordered)| {
                let loaded = self.subchart(&name, ordered, depth + 1);
                loaded.map_err(|error| error.inside(&format!("charts/{name}")))
            })
            .collect::<Result<_, _>>()?;
        let files = Arc::new(files);
        Ok(Chart {
            metadata,
            values,
            schema,
            templates,
            files,
            crds,
            subcharts,
        })
    }

    fn subchart(&mut self, name: &str, ordered: OrderedFiles, depth: u64) -> Result<Chart, Error> {
        match &*ordered {
            [(path, packed)] if path.is_empty() && extension(name) == "tgz" => {
                self.archive(packed, depth)
            }
            [(path, _)] if path.is_empty() => Err(Error::in_file(
                CHART_FILE,
                "is missing: charts/ may hold only charts, as folders or .tgz files",
            )),
            _ => self.chart(ordered, depth),
        }
    }

    /// Reads the files that describe the chart, and takes out those that `.Files` does not show.
    fn metadata(&self, files: &mut Files) -> Result<Metadata, Error> {
        let mut metadata = self
            .typed(files, CHART_FILE, Metadata::read)?
            .ok_or_else(|| Error::in_file(CHART_FILE, "is missing"))?;
        if let Some(Some(listed)) = self.typed(files, REQUIREMENTS_FILE, read_dependencies)? {
            metadata.dependencies = Some(listed);
        }
        for lock in ["Chart.lock", "requirements.lock"] {
            self.typed(files, lock, |lock| {
                fields::field(lock, "digest", fields::string)
            })?;
        }
        files.remove(CHART_FILE);
        files.remove("Chart.lock");
        if metadata.api_version != "v1" {
            files.remove(REQUIREMENTS_FILE);
            files.remove("requirements.lock");
        }
        Ok(metadata)
    }

    fn typed<T>(
        &self,
        files: &Files,
        file: &str,
        read: fn(&Json) -> Read<T>,
    ) -> Result<Option<T>, Error> {
        let Some(content) = files.get(file) else {
            return Ok(None);
        };
        let in_yaml = |error| Error::in_yaml(file, &error);
        let text = yaml::decode(content).map_err(in_yaml)?;
        let document = yaml::parse(&text, self.limits).map_err(in_yaml)?;
        read(&document).map(Some).map_err(|error| {
            let path: Vec<_> = error.path.iter().map(String::as_str).collect();
            Error::File {
                file: file.to_owned(),
                position: yaml::locate(&text, &path),
                cause: error.to_string(),
            }
        })
    }
}

/// A chart's files by the role that their folder gives them.
#[derive(Default)]
struct Sorted {
    files: Files,
    templates: Files,
    crds: Vec<String>,
    /// By their entry in `charts/`. An entry that is a file lists itself with an empty path.
    subcharts: BTreeMap<String, OrderedFiles>,
}

impl Sorted {
    fn new(ordered: OrderedFiles) -> Self {
        let mut sorted = Self::default();
        for (path, mut content) in ordered {
            // Helm drops this mark from every file. They stay bytes, since not all are text.
            if let Some((encoding, length)) = Encoding::for_bom(&content)
                && encoding == UTF_8
            {
                content = content.slice(length..);
            }
            match path.split_once('/') {
                Some(("templates", _)) => {
                    sorted.templates.insert(path, content);
                }
                Some(("charts", rest)) if extension(rest) != "prov" => {
                    let (name, inner) = rest.split_once('/').unwrap_or((rest, ""));
                    if !name.starts_with(['_', '.']) {
                        let ordered = sorted.subcharts.entry(name.to_owned()).or_default();
                        ordered.push((inner.to_owned(), content));
                    }
                }
                _ => {
                    if is_crd(&path) && !sorted.files.contains_key(&path) {
                        sorted.crds.push(path.clone());
                    }
                    sorted.files.insert(path, content);
                }
            }
        }
        sorted
    }
}

fn is_crd(path: &str) -> bool {
    let is_extension = |known: &&str| extension(path).eq_ignore_ascii_case(known);
    path.starts_with("crds/") && ["yaml", "yml", "json"].iter().any(is_extension)
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}
