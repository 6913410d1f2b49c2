//! RSA keys made ahead of the renders that will need them.

use parking_lot::Mutex;
use rcgen::RsaKeySize;

use super::key::Key;
use crate::helm::template::Fault;

/// Keys of the kind that certificates get. Each is handed out once, and is never stored before.
#[derive(Default)]
pub struct SpareKeys(Mutex<Vec<Key>>);

impl SpareKeys {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// Makes one more. If that fails, so will the render that needs it, with a message.
    pub fn make(&self) {
        let key = make();
        self.0.lock().extend(key);
    }

    pub(super) fn take_or_make(spare: Option<&Self>) -> Result<Key, Fault> {
        spare
            .and_then(|spare| spare.0.lock().pop())
            .map_or_else(make, Ok)
    }
}

fn make() -> Result<Key, Fault> {
    Key::rsa(RsaKeySize::_2048)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_handed_out_twice() {
        let spare = SpareKeys::default();
        spare.make();
        let next = || {
            SpareKeys::take_or_make(Some(&spare))
                .and_then(|key| key.to_pem())
                .unwrap()
        };
        let first = next();
        assert_eq!(spare.count(), 0);
        assert_ne!(first, next());
    }
}
