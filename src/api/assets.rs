//! Serving the pages' files, which are compressed and tagged once, at start-up.

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_64;

use super::exchange::{Answer, Exchange};
use super::outcome::Outcome;
use super::route::GET;
use crate::config::Config;
use crate::http::{Request, Status};
use crate::page::{self, Hosting, PageFile};

const HTTPS_ONLY: &[u8] = b"Strict-Transport-Security: max-age=31536000\r\n";

pub struct Assets {
    /// By URL path.
    public: HashMap<String, Arc<Asset>>,
    dashboard: Asset,
}

struct Asset {
    plain: Variant,
    /// Only where it is the smaller.
    gzipped: Option<Variant>,
}

struct Variant {
    etag: String,
    headers: String,
    body: Vec<u8>,
}

impl Assets {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let mut files = match &config.page_dir {
            Some(folder) => page::read_folder(folder)?,
            None => vec![("/index.html".into(), page::sale_page(&Hosting::default()))],
        };
        files.extend(config.is_demo.then(|| ("/demo/index.html".into(), page::demo_shop())));
        let mut public = HashMap::new();
        for (path, file) in files {
            let asset = Arc::new(Asset::new(file)?);
            if let Some(folder) = path.strip_suffix("/index.html") {
                public.insert(format!("{folder}/"), asset.clone());
            }
            public.insert(path, asset);
        }
        Ok(Self { public, dashboard: Asset::new(page::dashboard())? })
    }

    /// A file of the sale page.
    pub fn public(&self, exchange: &mut Exchange<'_>) -> Answer {
        let path = percent_decode_str(exchange.request.path).decode_utf8_lossy();
        let security = if exchange.peer.over_tls { HTTPS_ONLY } else { b"" };
        self.public.get(&*path).ok_or(Outcome::NotFound)?.send(exchange, security)
    }

    /// The dashboard's document holds no data, and is where the admin token gets entered.
    pub fn dashboard(&self, exchange: &mut Exchange<'_>) -> Answer {
        GET.admit(exchange.request.method)?;
        // `HTTPS_ONLY` binds every port of a host, and an admin's host often has plain ones.
        self.dashboard.send(exchange, b"")
    }
}

impl Asset {
    fn new(file: PageFile) -> std::io::Result<Self> {
        let gzipped = Some(file.gzipped()?).filter(|gzipped| gzipped.len() < file.body.len());
        let lines: String =
            file.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let variant = |body: Vec<u8>, coding: &str| {
            let etag = format!("\"{:016x}\"", xxh3_64(&body));
            let headers = format!("{lines}{coding}ETag: {etag}\r\nVary: Accept-Encoding\r\n");
            Variant { etag, headers, body }
        };
        let gzipped = gzipped.map(|body| variant(body, "Content-Encoding: gzip\r\n"));
        Ok(Self { plain: variant(file.body, ""), gzipped })
    }

    fn send(&self, exchange: &mut Exchange<'_>, more_headers: &[u8]) -> Answer {
        let request = exchange.request;
        let Variant { etag, headers, body } =
            self.gzipped.as_ref().filter(|_| accepts_gzip(request)).unwrap_or(&self.plain);
        let is_cached = elements(request, "if-none-match")
            .any(|tag| tag == "*" || tag.trim_start_matches("W/") == etag);
        if is_cached {
            exchange.reply.send(Status::NOT_MODIFIED, &[headers.as_bytes(), more_headers], b"");
        } else {
            exchange.reply.send(Status::OK, &[headers.as_bytes(), more_headers], body);
        }
        Ok(Outcome::Ok)
    }
}

/// The elements of a header that is a comma-separated list.
fn elements<'a>(request: &Request<'a>, name: &str) -> impl Iterator<Item = &'a str> {
    let values = request.all(name).filter_map(|value| str::from_utf8(value).ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

fn accepts_gzip(request: &Request<'_>) -> bool {
    elements(request, "accept-encoding").any(|element| {
        let (coding, weight) = element.split_once(';').unwrap_or((element, "q=1"));
        let weight = weight.split_once('=').and_then(|(_, q)| q.trim().parse::<f32>().ok());
        coding.trim().eq_ignore_ascii_case("gzip") && weight.is_some_and(|weight| weight > 0.0)
    })
}
