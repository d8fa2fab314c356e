"""Uses the generated client as a shop would: on a real server, then on a mock of a later version."""

import sys

import openapi_client as api

public_url, admin_url, later_url, shopper_token, admin_token = sys.argv[1:]


def client(url, token):
    return api.ApiClient(api.Configuration(host=url, access_token=token))


def refusal(call):
    try:
        call()
    except api.ApiException as refused:
        return refused.status, api.Error.from_json(refused.body).error
    raise AssertionError("it was not refused")


shopper = api.PublicApi(client(public_url, shopper_token))
admin = api.AdminApi(client(admin_url, admin_token))

assert shopper.get_time().now_ms > 2**32
assert shopper.get_health().role == "single"
terms = api.Terms(
    starts_at="2020-01-01T00:00:00Z",
    ends_at="2100-01-01T00:00:00Z",
    items=[api.ItemTerms(sku="a", stock=1, price=5_000_000_000)],
)
assert admin.define_sale("drop", terms).state == "open"
order = shopper.purchase("drop", idempotency_key="k", purchase_request=api.PurchaseRequest(sku="a"))
assert (order.state, order.price) == ("held", 5_000_000_000)
assert admin.pay_order(order.id, api.PayOrderRequest(payment_id="p")).state == "paid"
assert refusal(lambda: shopper.cancel_order(order.id)) == (409, "already_paid")
assert [sale.state for sale in shopper.list_sales().sales] == ["sold_out"]
assert admin.list_events().events[-1].payment.verdict == "accepted"
assert admin.get_stats().outcomes["created"] >= 1
assert admin.set_switch("page", api.SetSwitchRequest(on=False)).switches["page"] is False

later = api.PublicApi(client(later_url, shopper_token))
assert later.get_order("any").state == "gift_wrapped"
assert later.get_sale("drop").state == "encore"
assert refusal(lambda: later.purchase("drop")) == (409, "moon_is_full")
