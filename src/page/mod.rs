//! The pages in static/, each made into one document. docs/page.md describes them.

mod folder;
mod inline;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

pub use folder::read_folder;
use inline::{Document, Source};

const HTML: &str = "text/html; charset=utf-8";
const CACHE_BRIEFLY: &str = "public, max-age=60";

macro_rules! sources {
    ($($path:literal),* $(,)?) => {
        &[$(include_str!(concat!("../../static/", $path))),*]
    };
}

const SALE: Source = Source {
    markup: include_str!("../../static/index.html"),
    styles: sources!["shared/base.css", "sale/style.css"],
    modules: sources![
        "shared/dom.js",
        "shared/http.js",
        "shared/money.js",
        "shared/session.js",
        "sale/clock.js",
        "sale/hmac.js",
        "sale/shopper.js",
        "sale/known.js",
        "sale/rules.js",
        "sale/schedule.js",
        "sale/purchase.js",
        "sale/visit.js",
        "sale/fate.js",
        "sale/outlook.js",
        "sale/words.js",
        "sale/language.js",
        "sale/format.js",
        "sale/view.js",
        "sale/main.js",
    ],
};

const DASHBOARD: Source = Source {
    markup: include_str!("../../static/dashboard/index.html"),
    styles: sources!["shared/base.css", "dashboard/style.css"],
    modules: sources![
        "shared/dom.js",
        "shared/http.js",
        "shared/money.js",
        "shared/session.js",
        "dashboard/admin.js",
        "dashboard/format.js",
        "dashboard/polling.js",
        "dashboard/plot.js",
        "dashboard/traffic.js",
        "dashboard/sale.js",
        "dashboard/stock.js",
        "dashboard/restock.js",
        "dashboard/orders.js",
        "dashboard/search.js",
        "dashboard/refunds.js",
        "dashboard/switches.js",
        "dashboard/sinks.js",
        "dashboard/health.js",
        "dashboard/main.js",
    ],
};

const DEMO_SHOP: Source = Source {
    markup: include_str!("../../static/demo/index.html"),
    styles: sources!["shared/base.css", "demo/style.css"],
    modules: sources![
        "shared/dom.js",
        "shared/http.js",
        "shared/money.js",
        "shared/session.js",
        "demo/main.js",
    ],
};

/// A file, and the headers that it must be served with.
pub struct PageFile {
    pub body: Vec<u8>,
    pub headers: Vec<(&'static str, String)>,
}

/// What a copy of the sale page that is hosted apart from the server has to be told.
#[derive(Default)]
pub struct Hosting<'a> {
    pub api_origin: Option<&'a str>,
    /// The sale to show where the address names none.
    pub sale: Option<&'a str>,
}

/// Both values in `hosting` must already be known to hold nothing that needs escaping.
pub fn sale_page(hosting: &Hosting<'_>) -> PageFile {
    let Document { mut html, policy } = SALE.inline(hosting.api_origin.unwrap_or("'self'"));
    for (name, value) in [("api", hosting.api_origin), ("sale", hosting.sale)] {
        let tag = |value| format!("name=\"doorbuster-{name}\" content=\"{value}\"");
        html = html.replacen(&tag(""), &tag(value.unwrap_or_default()), 1);
    }
    PageFile::document(Document { html, policy }, CACHE_BRIEFLY)
}

pub fn dashboard() -> PageFile {
    PageFile::document(DASHBOARD.inline("'self'"), "no-store")
}

pub fn demo_shop() -> PageFile {
    PageFile::document(DEMO_SHOP.inline("'self'"), "no-store")
}

impl PageFile {
    fn new(body: Vec<u8>, content_type: &str, caching: &str) -> Self {
        let headers = vec![
            ("Content-Type", content_type.into()),
            ("Cache-Control", caching.into()),
            ("X-Content-Type-Options", "nosniff".into()),
            ("Referrer-Policy", "strict-origin-when-cross-origin".into()),
        ];
        Self { body, headers }
    }

    fn document(Document { html, policy }: Document, caching: &str) -> Self {
        let mut file = Self::new(html.into(), HTML, caching);
        file.headers.push(("Content-Security-Policy", policy));
        file.headers.push(("X-Frame-Options", "DENY".into()));
        file
    }

    pub fn gzipped(&self) -> std::io::Result<Vec<u8>> {
        gzip(&self.body, Compression::best())
    }
}

pub fn gzip(bytes: &[u8], level: Compression) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}
