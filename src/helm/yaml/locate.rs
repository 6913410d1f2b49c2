//! Finds the line of a key, for error messages.

use super::{Event, Events, Position};

/// Where a key or a list item (`"0"`) of the first document stands.
pub fn locate(text: &str, path: &[&str]) -> Option<Position> {
    let mut events = Events::new(text.as_bytes());
    events.advance().ok()?;
    let mut found = events.read().ok()?.1;
    for step in path {
        found = match events.current().ok()? {
            Event::MappingStart(_) => enter_key(&mut events, step)?,
            Event::SequenceStart(_) => enter_item(&mut events, step.parse().ok()?)?,
            _ => return None,
        };
    }
    Some(found)
}

/// Moves to the value of `wanted`, and returns the place of the key.
fn enter_key(events: &mut Events<&[u8]>, wanted: &str) -> Option<Position> {
    loop {
        let (event, position) = events.read().ok()?;
        let found = matches!(event, Event::Scalar(key) if key.text == wanted);
        skip_node(events)?;
        events.advance().ok()?;
        if found {
            return Some(position);
        }
        skip_node(events)?;
    }
}

fn enter_item(events: &mut Events<&[u8]>, index: usize) -> Option<Position> {
    for _ in 0..index {
        events.advance().ok()?;
        skip_node(events)?;
    }
    let (event, position) = events.read().ok()?;
    (event != Event::SequenceEnd).then_some(position)
}

/// Moves to the last event of the current node. Fails at the end of a collection.
fn skip_node(events: &mut Events<&[u8]>) -> Option<()> {
    // The scanner's work per token grows with the nesting, so even skipping is bounded.
    const MAX_DEPTH: usize = 1_000;
    let mut depth = 0_usize;
    loop {
        match events.current().ok()? {
            Event::MappingStart(_) | Event::SequenceStart(_) if depth < MAX_DEPTH => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth = depth.checked_sub(1)?,
            Event::Scalar(_) | Event::Alias(_) => {}
            _ => return None,
        }
        if depth == 0 {
            return Some(());
        }
        events.advance().ok()?;
    }
}
