//! The dashboard's sources.

use super::inline::Source;

pub const DASHBOARD: Source = Source {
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
