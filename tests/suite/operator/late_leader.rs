//! A leader that wakes after its Lease has passed on.
