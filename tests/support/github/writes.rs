//! The requests that change something: drafts, uploads, and the tokens of Apps.

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::Json;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::model::{Access, Asset, Fault, Origin, Release, State};
use super::routes::refuse;

pub(super) enum Changed {
    /// By their places in the lists.
    Release {
        repository: usize,
        release: usize,
    },
    Other(Response),
}

pub(super) fn perform(
    state: &mut State,
    origin: Origin,
    (method, uri, headers): (&Method, &Uri, &HeaderMap),
    body: Bytes,
) -> Changed {
    let token = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let path: Vec<_> = uri.path().split('/').skip(1).collect();
    let refusal = |status, message| Changed::Other(refuse(status, message));
    let (name, rest) = match (origin, &path[..], token) {
        (_, _, None) => return refusal(StatusCode::UNAUTHORIZED, "Requires authentication"),
        (Origin::Api, ["app", "installations", id, "access_tokens"], Some(proof)) => {
            let issued = issue_token(state, id, proof);
            return issued.map_or_else(
                || {
                    refusal(
                        StatusCode::UNAUTHORIZED,
                        "A JSON web token could not be decoded",
                    )
                },
                Changed::Other,
            );
        }
        (_, ["repos", owner, name, "releases", rest @ ..], _) => (format!("{owner}/{name}"), rest),
        _ => return refusal(StatusCode::NOT_FOUND, "Not Found"),
    };
    let may_push = |it: &super::model::Repository| {
        it.name == name && token.and_then(|token| it.tokens.get(token)) == Some(&Access::Push)
    };
    let Some(repository) = state.repositories.iter().position(may_push) else {
        return refusal(
            StatusCode::FORBIDDEN,
            "Resource not accessible by personal access token",
        );
    };
    state.last_id += 1;
    let (id, releases) = (state.last_id, &mut state.repositories[repository].releases);
    let fields: Value = serde_json::from_slice(&body).unwrap_or_default();
    let named = rest.first().and_then(|id| {
        releases
            .iter()
            .position(|release| release.id.to_string() == *id)
    });
    match (origin, method.as_str(), rest, named) {
        (Origin::Api, "POST", [], _) => {
            releases.push(Release {
                id,
                tag: fields["tag_name"].as_str().expect("a tag").to_owned(),
                title: fields["name"].as_str().map(Into::into),
                draft: fields["draft"] == true,
                prerelease: fields["prerelease"] == true,
                assets: Vec::new(),
            });
            Changed::Release {
                repository,
                release: releases.len() - 1,
            }
        }
        (Origin::Api, "PATCH", [_], Some(release)) => {
            releases[release].draft = fields["draft"] == true;
            Changed::Release {
                repository,
                release,
            }
        }
        (Origin::Api, "DELETE", ["assets", id], _) => {
            for release in releases {
                release.assets.retain(|asset| asset.id.to_string() != *id);
            }
            Changed::Other(StatusCode::NO_CONTENT.into_response())
        }
        (Origin::Storage, "POST", [_, "assets"], Some(release)) => {
            let (name, assets) = (
                uri.query()
                    .and_then(|query| query.strip_prefix("name="))
                    .expect("a name"),
                &mut releases[release].assets,
            );
            if body.is_empty()
                || !headers.contains_key(CONTENT_LENGTH)
                || assets.iter().any(|asset| asset.name == name)
            {
                return refusal(StatusCode::UNPROCESSABLE_ENTITY, "Validation Failed");
            }
            let fault = state.upload_faults.remove(name);
            let content = if fault == Some(Fault::Altered) {
                body.iter().map(|byte| byte ^ 1).collect()
            } else {
                body
            };
            let (sha256, is_cut) = (
                hex::encode(Sha256::digest(&content)),
                fault == Some(Fault::Cut),
            );
            assets.push(Asset {
                id,
                name: name.to_owned(),
                content,
                sha256,
                fault: is_cut.then_some(Fault::Uploading),
            });
            Changed::Other(if is_cut {
                refuse(StatusCode::BAD_GATEWAY, "Bad Gateway")
            } else {
                (StatusCode::CREATED, Json(json!({"id": id}))).into_response()
            })
        }
        _ => refusal(StatusCode::NOT_FOUND, "Not Found"),
    }
}

/// Checks the JWT as GitHub does.
fn issue_token(state: &mut State, installation: &str, proof: &str) -> Option<Response> {
    let app = state
        .apps
        .iter()
        .find(|app| app.installation.to_string() == installation)?;
    let (signed, signature) = proof.rsplit_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &app.public_key);
    key.verify(
        signed.as_bytes(),
        &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?,
    )
    .ok()?;
    let claims: Value = serde_json::from_slice(
        &BASE64_URL_SAFE_NO_PAD
            .decode(signed.split_once('.')?.1)
            .ok()?,
    )
    .ok()?;
    let now = Timestamp::now();
    let is_timely = claims["iat"].as_i64()? < now.as_second()
        && (1..=600).contains(&(claims["exp"].as_i64()? - now.as_second()));
    if !is_timely || claims["iss"].as_str()? != app.id.to_string() {
        return None;
    }
    state.last_id += 1;
    let token = format!("ghs_hush-hush{}", state.last_id);
    state.repositories[app.repository]
        .tokens
        .insert(token.clone(), Access::Read);
    Some(
        (
            StatusCode::CREATED,
            Json(json!({"token": token, "expires_at": now + app.token_life, "permissions": {"contents": "read"}})),
        )
            .into_response(),
    )
}
