//! `SHA256SUMS`, as `sha256sum` writes it.

use std::collections::BTreeMap;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::helm::yaml::Position;
use crate::release::{CHECKSUMS, Fault, SIGNATURE};

/// The SHA-256 of some content, in hexadecimal.
pub fn of(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// The file for these assets. It lists neither itself nor its signature.
pub fn write(assets: &BTreeMap<String, Bytes>) -> String {
    let listed = assets
        .iter()
        .filter(|(name, _)| ![CHECKSUMS, SIGNATURE].contains(&name.as_str()));
    listed
        .map(|(name, content)| format!("{}  {name}\n", of(content)))
        .collect::<Vec<_>>()
        .concat()
}

/// The checksum of each name, in lower case.
pub fn read(content: &[u8]) -> Result<BTreeMap<String, String>, Fault> {
    let text = crate::helm::yaml::decode(content)
        .map_err(|error| Fault::of_yaml(CHECKSUMS, "", &error))?;
    let mut sums = BTreeMap::new();
    let lines = (1..).zip(text.lines().map(str::trim));
    for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')) {
        let fault = |message| Fault::new(CHECKSUMS, message).at(Some(Position { line, column: 1 }));
        let is_sum = |(sum, _): &(&str, &str)| {
            sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let parts = text.split_once([' ', '\t']).filter(is_sum);
        let (sum, name) = parts.ok_or_else(|| fault("expected a SHA-256 and a file's name"))?;
        // A star marks binary mode.
        let name = name
            .trim_start()
            .trim_start_matches('*')
            .trim_start_matches("./");
        let sum = sum.to_ascii_lowercase();
        if sums
            .insert(name.to_owned(), sum.clone())
            .is_some_and(|earlier| earlier != sum)
        {
            return Err(fault("this file is listed before, with another checksum"));
        }
    }
    Ok(sums)
}

/// The faults of a release's own `SHA256SUMS`, if it has one, as far as `assets` can show them.
pub(crate) fn check(assets: &BTreeMap<String, Bytes>) -> Vec<Fault> {
    let sums = match assets.get(CHECKSUMS).map(|content| read(content)) {
        None => return Vec::new(),
        Some(Err(fault)) => return vec![fault],
        Some(Ok(sums)) => sums,
    };
    let faults = assets
        .iter()
        .filter_map(|(name, content)| match sums.get(name) {
            Some(sum) if *sum != of(content) => {
                Some(format!("{name} has changed since this was written"))
            }
            None if crate::release::is_worth_inspecting(name) => {
                Some(format!("{name} is not listed"))
            }
            _ => None,
        });
    faults
        .map(|fault| Fault::new(CHECKSUMS, format!("{fault}; package the release again")))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_forms_of_common_tools_read_alike() {
        let sum = of(b"a");
        let expected = Ok(BTreeMap::from([("a b.tgz".to_owned(), sum.clone())]));
        for text in [
            format!("{sum}  a b.tgz"),
            format!(
                "\u{feff}# sums\r\n{} *./a b.tgz\r\n\r\n",
                sum.to_uppercase()
            ),
        ] {
            assert_eq!(read(text.as_bytes()), expected);
        }
        let twice = read(format!("{sum}  a\n{}  a", of(b"b")).as_bytes());
        assert!(
            twice
                .unwrap_err()
                .to_string()
                .starts_with("SHA256SUMS:2: this file is listed before")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn what_is_written_reads_back_and_a_cut_loses_only_lines(
            assets in prop::collection::btree_map("[a-zé][a-z.-]{0,8}", "[a-c]{0,3}", 0..5),
            cut in 0..400_usize,
        ) {
            let assets: BTreeMap<_, Bytes> = assets.into_iter().map(|(name, content)| (name, content.into())).collect();
            let text = write(&assets);
            let sums = read(text.as_bytes()).unwrap();
            prop_assert!(sums.iter().eq(&assets.iter().map(|(name, content)| (name.clone(), of(content))).collect::<BTreeMap<_, _>>()));
            let part = read(&text.as_bytes()[..cut.min(text.len())]);
            prop_assert!(part.is_err() || part.is_ok_and(|part| part.len() <= sums.len()));
        }
    }
}
