//! Turning what a reconcile finds into conditions.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Condition, ConditionType};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::text::{enumerate, shorten, without_objects};

const MAX_MESSAGE_BYTES: usize = 1024;
const TRUE: &str = "True";

/// Why an object is not worked on.
pub enum Halt {
    /// Its `spec.suspend` is set.
    Suspended,
    Paused(Problem),
}

/// An object's conditions during a reconcile. A condition that the reconcile does not set is
/// unchanged.
pub struct Conditions {
    generation: Option<i64>,
    list: Vec<Condition>,
    /// The types that this reconcile has set.
    found: Vec<ConditionType>,
}

impl Conditions {
    pub fn new(generation: Option<i64>, mut previous: Vec<Condition>) -> Self {
        // A condition without a generation is from the Go operator, and nothing would ever update
        // it.
        previous.retain(|condition| condition.observed_generation.is_some());
        Self {
            generation,
            list: previous,
            found: Vec::new(),
        }
    }

    /// Makes the condition true or false as `result` is, and hands `result` back.
    pub fn track<T>(
        &mut self,
        type_: ConditionType,
        result: Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.set(type_, result.as_ref().err());
        result
    }

    /// Makes the condition false if there is a problem, and true otherwise.
    pub fn set(&mut self, type_: ConditionType, problem: Option<&Problem>) {
        let status = if problem.is_none() { TRUE } else { "False" };
        self.put(type_, status, problem);
    }

    /// For a condition that is present only while it is true: sets it with its cause, or removes it.
    pub fn raise(&mut self, type_: ConditionType, cause: Option<&Problem>) {
        match cause {
            Some(_) => self.put(type_, TRUE, cause),
            None => self.remove(type_),
        }
    }

    /// Makes the condition unknown.
    pub fn set_unknown(&mut self, type_: ConditionType, problem: &Problem) {
        self.put(type_, "Unknown", Some(problem));
    }

    /// Makes a true condition unknown, unless this reconcile has found it to be true.
    pub fn doubt(&mut self, type_: ConditionType, problem: &Problem) {
        if self.is_true(type_) && !self.found.contains(&type_) {
            self.set_unknown(type_, problem);
        }
    }

    /// Makes the condition false, unless this reconcile has set it.
    pub fn refute(&mut self, type_: ConditionType, problem: &Problem) {
        if !self.found.contains(&type_) {
            self.set(type_, Some(problem));
        }
    }

    pub fn is_true(&self, type_: ConditionType) -> bool {
        type_.find(&self.list).is_some_and(Condition::is_true)
    }

    /// Reports settings that have no effect, for a kind whose status has no list of warnings.
    pub fn set_warnings(&mut self, warnings: impl IntoIterator<Item = String>) {
        let message = enumerate(warnings, "; ");
        if message.is_empty() {
            self.remove(ConditionType::WarningFree);
        } else {
            let problem = Problem::retry(Reason::HasWarnings, message);
            self.set(ConditionType::WarningFree, Some(&problem));
        }
    }

    pub fn get(&self, type_: ConditionType) -> Option<&Condition> {
        type_.find(&self.list)
    }

    pub fn has(&self, type_: ConditionType) -> bool {
        self.get(type_).is_some()
    }

    pub fn remove(&mut self, type_: ConditionType) {
        self.list
            .retain(|condition| condition.type_ != type_.as_str());
    }

    /// Updates the observed generation after the reconcile itself has changed the spec.
    pub fn advance(&mut self, generation: Option<i64>) {
        for condition in self
            .list
            .iter_mut()
            .filter(|condition| condition.observed_generation == self.generation)
        {
            condition.observed_generation = generation;
        }
        self.generation = generation;
    }

    /// Sets `Ready` and `Stalled` from how the reconcile ended.
    pub fn conclude(mut self, problem: Option<&Problem>) -> Vec<Condition> {
        self.set(ConditionType::Ready, problem);
        if !self.found.contains(&ConditionType::Suspended) {
            self.remove(ConditionType::Suspended);
        }
        self.remove(ConditionType::Paused);
        self.raise(
            ConditionType::Stalled,
            problem.filter(|it| it.next == Next::Stall),
        );
        self.sorted()
    }

    /// Sets `Suspended` or `Paused`, and leaves the others as they were.
    pub fn halt(mut self, halt: &Halt) -> Vec<Condition> {
        let (set, other, problem) = match halt {
            Halt::Suspended => (ConditionType::Suspended, ConditionType::Paused, None),
            Halt::Paused(why) => (ConditionType::Paused, ConditionType::Suspended, Some(why)),
        };
        self.put(set, TRUE, problem);
        self.remove(other);
        self.sorted()
    }

    /// `Ready` comes first, the others by name.
    fn sorted(mut self) -> Vec<Condition> {
        self.list.sort_by_cached_key(|condition| {
            (
                condition.type_ != ConditionType::Ready.as_str(),
                condition.type_.clone(),
            )
        });
        self.list
    }

    fn put(&mut self, type_: ConditionType, status: &str, problem: Option<&Problem>) {
        let unchanged = type_
            .find(&self.list)
            .filter(|previous| previous.status == status);
        let since = unchanged.map_or_else(
            || Time(Timestamp::now()),
            |previous| previous.last_transition_time.clone(),
        );
        let severity = problem
            .filter(|_| status == "False")
            .map(|problem| match problem.next {
                Next::Wait | Next::Reread => "Info",
                Next::Retry | Next::RetrySlowly | Next::RetryAt(_) => "Warning",
                Next::Stall => "Error",
            });
        self.remove(type_);
        self.found.push(type_);
        self.list.push(Condition {
            type_: type_.as_str().into(),
            status: status.into(),
            last_transition_time: since,
            observed_generation: self.generation,
            reason: problem.map(|problem| problem.reason.to_string()),
            message: problem.map(|it| shorten(&without_objects(&it.message), MAX_MESSAGE_BYTES)),
            severity: severity.map(Into::into),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(conditions: &[Condition]) -> Vec<String> {
        let line = |c: &Condition| {
            format!(
                "{}={} {}",
                c.type_,
                c.status,
                c.reason.as_deref().unwrap_or("-")
            )
        };
        conditions.iter().map(line).collect()
    }

    #[test]
    fn stalled_is_there_only_while_it_holds() {
        let stalled = Conditions::new(Some(1), Vec::new())
            .conclude(Some(&Problem::stall(Reason::InUse, "why")));
        assert_eq!(
            summary(&stalled),
            ["Ready=False InUse", "Stalled=True InUse"]
        );
        assert_eq!(
            summary(&Conditions::new(Some(2), stalled).conclude(None)),
            ["Ready=True -"]
        );
    }

    #[test]
    fn the_transition_time_moves_with_the_status_alone() {
        let mut first =
            Conditions::new(Some(1), Vec::new()).conclude(Some(&Problem::wait(Reason::InUse, "a")));
        let long_ago = Time(Timestamp::UNIX_EPOCH);
        first[0].last_transition_time = long_ago.clone();
        let second = Conditions::new(Some(1), first)
            .conclude(Some(&Problem::retry(Reason::RequestFailed, "b")));
        assert_eq!(second[0].last_transition_time, long_ago);
        assert_ne!(
            Conditions::new(Some(1), second).conclude(None)[0].last_transition_time,
            long_ago
        );
    }
}
