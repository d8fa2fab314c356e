//! An operator at the dashboard.

use crate::support::{ADMIN_TOKEN, Server, Shop, sale, token, wait_until};
use crate::tab::Tab;

fn unlocked(server: &Server) -> Tab {
    Tab::at(&format!("http://{}/#token={}", server.admin, ADMIN_TOKEN.replace(' ', "%20")))
}

#[test]
#[ignore = "needs chromium"]
fn a_pause_from_the_dashboard_reaches_the_shopper() {
    let shop = Shop::new(&sale(5, ""));
    let server = shop.serve();
    let mut shopper = Tab::at(&format!("http://{}/#token={}", server.public, token("alice")));
    let mut operator = Tab::at(&format!("http://{}/", server.admin));
    operator.enter("#gate input", "a wrong token");
    operator.sees("#gate-problem", "The server has another admin token.");
    assert!(!operator.is_usable("#pause"));
    operator.enter("#gate input", ADMIN_TOKEN);
    shopper.sees_outcome("open");

    operator.click("#pause");
    operator.sees("#sale-state", "paused");
    // A double click must not resume it.
    operator.clicks("#pause", &[2]);
    shopper.sees_outcome("paused");
    assert_eq!(operator.requests("POST", "").len(), 1);
    server.buy("bob").expect_error(409, "paused");
    assert!(!shopper.is_usable("#buy"));

    operator.click("#pause");
    shopper.click("#buy");
    shopper.sees_outcome("held");
    operator.sees("td.held", "1");
    operator.sees("td.available", "4");

    operator.click("#lock");
    operator.sees("#gate h2", "Unlock the dashboard");
    assert_eq!(operator.eval("document.querySelectorAll('#stock tr').length"), 0);
}

#[test]
#[ignore = "needs chromium"]
fn an_operator_restocks_sheds_load_and_settles_a_refund() {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve();
    let user = "<b>a&b+c</b>";
    let order = server.buy(user).id();
    server.pay(&order, "p1").expect(200);
    server.pay(&order, "<i>p2</i>").expect_error(409, "refund_due");
    let mut tab = unlocked(&server);
    tab.sees("td.paid", "1");
    tab.sees("#due", "1");

    wait_until("refusals are plotted", || {
        server.buy("bob").expect_error(409, "sold_out");
        tab.text("#outcome-legend").starts_with("sold_out") && tab.text("#p99").starts_with('≤')
    });
    tab.wait_for("document.querySelector('#outcome-plot path').getBBox().height > 0", true);

    for query in [user, &order] {
        tab.enter("#lookup input", "nobody");
        tab.sees("#found-note", "No such order, and no such shopper in drop.");
        tab.enter("#lookup input", query);
        tab.sees("#found .user", user);
    }
    tab.sees("#refunds .payment", "<i>p2</i>");
    tab.click("#refunds button");
    tab.sees("#due", "0");
    assert_eq!(server.order(&order)["payments"][1]["refunded"], true);

    tab.click("[data-key=stock_counts] input");
    tab.wait_for("document.querySelector('[data-key=stock_counts] input').checked", false);
    assert_eq!(server.get("/v1/sales/drop").json()["items"][0].get("available"), None);

    // The first reply is lost, so the operator asks again.
    tab.hold_replies("*/stock");
    tab.enter(".restock input", "7");
    let reply = tab.next_post_reply();
    tab.lose(&reply);
    tab.sees("#toast", "Not confirmed: no reply. Doing it again is safe.");
    tab.stop_holding_replies();
    tab.click(".restock button");
    tab.sees("#toast", "Added 7 to a.");
    assert_eq!(server.counts(), [7, 0, 1]);
    tab.enter(".restock input", "-8");
    tab.sees("#toast", "Refused: only available units can be withdrawn.");
}
