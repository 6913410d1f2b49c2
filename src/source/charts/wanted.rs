//! One chart to fetch, and who may have it from the cache.

use http::header::AUTHORIZATION;
use url::Url;

use crate::release::ChartRef;
use crate::source::cache::Grant;
use crate::source::digest::Digest;
use crate::source::http::{Call, authorization};
use crate::source::pins::label;
use crate::source::{Credentials, Error};

#[derive(Clone)]
pub(super) struct Wanted {
    pub chart: ChartRef,
    /// The digest that it must have.
    pub pinned: Option<Digest>,
    pub tenant: String,
    /// The login. A chart that is fetched with one is cached for this tenant only.
    pub login: Option<Credentials>,
}

impl Wanted {
    /// The grant that lets anyone read a chart that its repository has served without a login. It
    /// is part of a file name in the disk cache. Changing it needs a migration.
    pub fn public_grant(&self) -> Grant {
        let chart = &self.chart;
        Grant(Digest::key(&[
            &"chart",
            &chart.repository,
            &chart.name,
            &chart.version,
        ]))
    }

    /// The grant for a chart that this tenant got with a login or from beside a release. It is part
    /// of a file name in the disk cache. Changing it needs a migration.
    pub fn own_grant(&self) -> Grant {
        Grant(Digest::key(&[&self.public_grant().0, &self.tenant]))
    }

    pub fn grant(&self) -> Grant {
        if self.login.is_some() {
            self.own_grant()
        } else {
            self.public_grant()
        }
    }

    /// A request with the login, which no other host gets.
    pub fn call(&self, url: Url) -> Result<Call<'_>, Error> {
        let proof = self.login.as_ref().and_then(|it| it.header_for(&url));
        let proof = proof.map(|(scheme, secret)| authorization(scheme, &secret));
        Ok(Call {
            headers: (proof.transpose()?.into_iter())
                .map(|it| (AUTHORIZATION, it))
                .collect(),
            authorities: self.login.as_ref().and_then(Credentials::authorities),
            ..Call::anonymous(url)
        })
    }

    pub fn blame(&self, error: Error) -> Error {
        error.within(format!("dependency {}", label(&self.chart)))
    }
}
