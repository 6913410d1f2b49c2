//! Bad releases and harmless trouble, on real pods and with a rollout's default timing.
//!
//! `make test-proof` runs the cases side by side. `make test-node` runs a few with shorter times.

mod canary;
mod objects;

use std::thread;

use self::canary::Timing;

/// Makes a test of each function of a module that takes a [`Timing`].
macro_rules! with_the_defaults {
    ($($case:ident),+ $(,)?) => {
        mod defaults {
            $(
                #[test]
                #[ignore = "needs a node: make test-proof"]
                fn $case() {
                    super::$case(super::Timing::Defaults);
                }
            )+
        }
    };
}

mod bad;
mod behaviour;
mod harmless;
mod reverts;

#[test]
#[ignore = "needs a node: make test-node"]
fn with_short_times_bad_releases_stop_and_good_ones_pass() {
    let cases: [fn(Timing); 6] = [
        bad::late_crash,
        bad::unread_config,
        bad::on_delete_image,
        harmless::on_delete_change,
        behaviour::failing_metric,
        behaviour::failing_test,
    ];
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(move || case(Timing::Short));
        }
    });
}
