//! The `Link` header.

use http::HeaderMap;
use http::header::LINK;
use url::Url;

/// The page that follows the one at `url`.
pub(in crate::source) fn next_page(headers: &HeaderMap, url: &Url) -> Option<Url> {
    let values = headers.get_all(LINK).into_iter();
    let mut links = values.flat_map(|value| value.to_str().unwrap_or_default().split('<'));
    links.find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let mut parameters = parameters.split([';', ',']).map(str::trim);
        let relations = parameters.find_map(|parameter| parameter.strip_prefix("rel="))?;
        let mut relations = relations.trim_matches('"').split(' ');
        relations.find(|&relation| relation == "next")?;
        url.join(target).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_page_is_found_among_the_links() {
        let url = Url::parse("https://git.example/releases").unwrap();
        for (link, query) in [
            (r#"<?p=1>; rel="prev", <?p=3>; rel="next""#, Some("p=3")),
            (r#"<?p=2,3>;rel=next,<?p=9>;rel="last""#, Some("p=2,3")),
            (r#"<?p=2>; title="x"; rel="last next""#, Some("p=2")),
            (r#"<?rel="next">; rel="prev""#, None),
            ("><;,", None),
        ] {
            let headers = HeaderMap::from_iter([(LINK, link.parse().unwrap())]);
            let next = next_page(&headers, &url);
            assert_eq!(next.as_ref().and_then(Url::query), query, "{link}");
        }
    }
}
