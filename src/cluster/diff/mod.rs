//! Comparing rendered objects with live ones, and deciding what to do with each.

pub mod change_set;
pub mod collision;
pub mod compare;
pub mod crd_schema;
pub mod field_fight;
pub mod fields;
pub mod one_way;
pub mod target;
