//! The sources of the pages that shoppers see.

use super::inline::Source;

pub const SALE: Source = Source {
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

pub const DEMO_SHOP: Source = Source {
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
