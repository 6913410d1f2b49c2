//! Everything that a server finds wrong with an object, fields that it would drop included.

use super::refusal::{Refusal, is_about_content};
use crate::cluster::client::connection::{Mode, Verb};
use crate::cluster::{Connection, Desired, Error};

/// Tries to create the object in a dry run. An error says that the server gave no verdict.
pub async fn objections(connection: &Connection, object: &Desired) -> Result<Vec<String>, Error> {
    let (collection, mut found) = (object.collection(), Vec::new());
    for mode in [Mode::StrictDryRun, Mode::DryRun] {
        let tried = connection.submit(Verb::Create, &collection, &object.body, mode);
        match tried.await {
            Err(error) if is_about_content(&error) => {
                let message = error.to_string();
                // Unknown fields hide every other fault, so the next try lets them pass.
                if let Some((_, fields)) = message.split_once("strict decoding error: ") {
                    let fields = fields
                        .split_inclusive("\", ")
                        .map(|it| it.trim_end_matches(", "));
                    found.extend(fields.map(|it| format!("{it}, which the API server would drop")));
                    continue;
                }
                let refusal = Refusal::new(&object.id, &error);
                found.push(format!("the API server refuses it: {refusal}"));
            }
            // The server says that a name is taken only after validation and admission have passed.
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
        break;
    }
    Ok(found)
}
