//! Content and settings that are stored in the management cluster.
