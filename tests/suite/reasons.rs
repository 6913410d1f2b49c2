//! The docs' tables of reasons agree with the code.

use std::collections::BTreeSet;

use clusterstack::reason::Reason;

use crate::support::package_dir;
use crate::support::stack::read_folder;

/// The words in backticks in each column that is headed `Reason`.
fn documented(page: &str) -> Vec<&str> {
    let (mut column, mut words) = (None, Vec::new());
    for line in page.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        column = (cells.iter().position(|cell| *cell == "Reason"))
            .or(column.filter(|_| line.starts_with('|')));
        let cell = column.and_then(|column| cells.get(column)).unwrap_or(&"");
        words.extend(cell.split('`').skip(1).step_by(2));
    }
    words
}

#[test]
fn every_reason_is_in_a_table_and_every_table_has_only_reasons() {
    let pages = read_folder(&package_dir().join("docs"));
    let pages = pages.values().map(|page| str::from_utf8(page).unwrap());
    let documented: BTreeSet<_> = pages.flat_map(documented).collect();
    let reported: BTreeSet<_> = Reason::REPORTED.iter().map(Reason::as_str).collect();
    assert_eq!(
        documented
            .symmetric_difference(&reported)
            .collect::<Vec<_>>(),
        [&""; 0]
    );
}
