//! Naming the load balancers and volumes that may stay in the cloud.

use crate::event::Event;
use crate::reason::Reason;
use crate::text::shorten;

/// How many objects of one kind are named. The rest are counted.
const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 400;
/// What an event has room for, beside the start of its message.
const BYTES_PER_EVENT: usize = 900;
/// How many names a condition's message has.
const NAMES_IN_BRIEF: usize = 3;

/// The first names of a list of any length.
#[derive(Clone, Debug, Default)]
pub struct Names {
    first: Vec<String>,
    count: usize,
}

impl Names {
    pub fn push(&mut self, name: &str) {
        self.count += 1;
        if self.first.len() < MAX_NAMES {
            self.first.push(shorten(name, MAX_NAME_BYTES));
        }
    }

    /// A few of the names. None if there are none.
    pub fn brief(&self) -> Option<String> {
        (self.count > 0).then(|| self.up_to(NAMES_IN_BRIEF).join(", "))
    }

    fn up_to(&self, limit: usize) -> Vec<String> {
        let mut names: Vec<_> = self.first.iter().take(limit).cloned().collect();
        let more = self.count - names.len();
        names.extend((more > 0).then(|| format!("and {more} more")));
        names
    }

    /// The names, in lists that each fit into an event.
    fn lists(&self) -> Vec<String> {
        let mut lists = Vec::<String>::new();
        for name in self.up_to(MAX_NAMES) {
            match lists.last_mut() {
                Some(list) if list.len() + name.len() < BYTES_PER_EVENT => {
                    list.extend([", ", &name]);
                }
                _ => lists.push(name),
            }
        }
        lists
    }
}

/// What the cloud still has for a cluster, as far as its objects tell.
#[derive(Clone, Debug, Default)]
pub struct Leftovers {
    pub load_balancers: Names,
    pub volumes: Names,
}

impl Leftovers {
    /// Warnings that name them. There may be several, since no other list outlives the cluster.
    pub fn events(&self) -> Vec<Event> {
        let kinds = [
            ("load balancers", &self.load_balancers),
            ("volumes", &self.volumes),
        ];
        let messages = kinds.into_iter().flat_map(|(kind, names)| {
            let lists = names.lists().into_iter();
            lists.map(move |list| format!("these {kind} may stay behind in the cloud: {list}"))
        });
        (messages.map(|it| Event::warning(Reason::LeftBehind, it))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_spread_over_events_that_the_server_accepts() {
        let mut leftovers = Leftovers::default();
        assert_eq!(leftovers.events(), []);
        for index in 0..250 {
            let name = format!("volume-{index}-{}", "x".repeat(index * 7));
            leftovers.volumes.push(&name);
        }
        let events = leftovers.events();
        assert!(events.iter().all(|it| it.message.len() <= 1024));
        let all: String = events.into_iter().map(|it| it.message).collect();
        assert!((0..100).all(|index| all.contains(&format!("volume-{index}-"))));
        assert!(all.ends_with("and 150 more"));
        assert!(leftovers.volumes.brief().unwrap().ends_with("and 247 more"));
    }
}
