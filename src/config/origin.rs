//! The origins of pages that may call the public API.

use url::Url;

/// The origin that `text` names, as a browser sends it: in lower case and Punycode, with no
/// default port or final slash. It holds nothing that could end a header.
pub fn as_sent(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let origin = url.origin().ascii_serialization();
    let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
    (is_bare && has_the_form(&origin)).then_some(origin)
}

/// Version 0.1.0 starts with any such text, even where it names no origin.
pub fn has_the_form(text: &str) -> bool {
    let host = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    let in_host = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
    host.is_some_and(|host| !host.is_empty() && host.bytes().all(in_host))
}
