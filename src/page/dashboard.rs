//! The dashboard's sources.

use super::inline::Source;

pub const DASHBOARD: Source = Source {
    markup: include_str!("../../static/dashboard/index.html"),
    styles: sources![
        "shared/base.css",
        "dashboard/forms.css",
        "dashboard/editor/style.css",
        "dashboard/style.css"
    ],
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
        "dashboard/preview.js",
        "dashboard/editor/zones.js",
        "dashboard/editor/kinds.js",
        "dashboard/editor/fields.js",
        "dashboard/editor/sheet.js",
        "dashboard/editor/changes.js",
        "dashboard/editor/saving.js",
        "dashboard/editor/controls.js",
        "dashboard/editor/lists.js",
        "dashboard/editor/form.js",
        "dashboard/manage.js",
        "dashboard/orders.js",
        "dashboard/search.js",
        "dashboard/refunds.js",
        "dashboard/switches.js",
        "dashboard/sinks.js",
        "dashboard/health.js",
        "dashboard/main.js",
    ],
};
