//! A mutation that keeps a template's syntax. Most changes to single bytes stop in the parser.

use std::ops::Range;

/// Values at the edges of each type, one on each line.
const EDGES: &str = include_str!("operands.txt");

/// Replaces one literal or field of `source` with an edge value, or gives it one as a neighbour.
pub fn replace_one(source: &[u8], seed: u32) -> Option<Vec<u8>> {
    let starts = (1..source.len()).filter(|&at| source[at - 1] == b' ');
    let operands: Vec<_> = starts.filter_map(|at| operand_at(source, at)).collect();
    let [which, edge, keep, _] = seed.to_le_bytes().map(usize::from);
    let Range { start, end } = operands[which.checked_rem(operands.len())?];
    let edge = EDGES.lines().cycle().nth(edge)?;
    let rest = if keep < 32 { start - 1 } else { end };
    Some([&source[..start], edge.as_bytes(), &source[rest..]].concat())
}

fn operand_at(source: &[u8], start: usize) -> Option<Range<usize>> {
    let mut rest = source[start + 1..].iter();
    let length = match source[start] {
        quote @ (b'"' | b'`') => rest.position(|&byte| byte == quote)? + 2,
        b'0'..=b'9' | b'-' | b'.' | b'$' => rest.position(|byte| b" )}|".contains(byte))? + 1,
        _ => return None,
    };
    Some(start..start + length)
}
