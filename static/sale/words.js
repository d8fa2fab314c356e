// Everything that the page says, in each language. `{}` stands for a value.

import { recall, remember } from "../shared/session.js";

const ENGLISH = {
  locale: "en",
  otherLanguage: "中文",
  labels: {
    brand: "Limited drop",
    drops: "Drops",
    choose: "Choose yours",
    quantity: "Quantity",
    days: "days",
    hours: "hours",
    minutes: "min",
    seconds: "sec",
    opensIn: "Opens in",
    endsIn: "Ends in",
    drawIn: "Entries close in",
    opensAt: "Opens {}",
    from: "From {}",
    left: "{} left",
    noneLeft: "None left",
    leftOf: "{} of {} left",
    limit: "Limit {} per shopper.",
    holdFor: "You will have {} to pay.",
    signedIn: "Signed in",
    order: "Order {}",
    entry: "Draw entry {}",
    payWithin: "Pay within",
    place: "Your place in line",
    turnIn: "Your turn in about",
    checkout: "Go to checkout",
    cancel: "Cancel order",
    confirmCancel: "Cancel this order? Someone else may get it.",
    checkAgain: "Check again",
    reconnecting: "No connection. What you see may be out of date.",
  },
  /** @type {Record<string, string>} */
  phases: {
    scheduled: "Coming up",
    open: "Live now",
    paused: "Paused",
    all_held: "All reserved",
    sold_out: "Sold out",
    ended: "Ended",
  },
  /** @type {Record<string, string>} */
  actions: {
    buy: "Buy now",
    enter: "Enter the draw",
    join: "Join the line",
    retry: "Try again",
    sending: "One moment…",
    sign_in: "Sign in",
    verify: "Verify",
    scheduled: "Not open yet",
    paused: "Paused",
    none_left: "None left right now",
  },
  /** @type {Record<string, [title: string, detail: string]>} */
  outcomes: {
    loading: ["One moment", "Fetching the sale."],
    missing: ["No sale here", "Check the link, or come back later."],
    signed_out: ["Sign in to take part", "Use your shop account, and you will come straight back."],
    challenge: ["One quick check", "Show the shop that you are a person, then come back to buy."],
    scheduled: ["Get ready", "The button unlocks by itself. There is no need to refresh."],
    open: ["The doors are open", "First come, first served."],
    draw_open: ["The draw is open", "Every entry has the same chance, however early it comes."],
    paused: ["Paused for a moment", "Stay on this page. It updates when the sale resumes."],
    all_held: [
      "All reserved for now",
      "Unpaid orders go back on sale, so you still have a chance.",
    ],
    sold_out: ["Sold out", "Every last one has gone. Thank you for coming."],
    ended: ["This sale has ended", "Thank you for coming."],
    sending: ["Placing your order", "Please keep this page open."],
    slow_down: ["A little too fast", "We will try again for you in a moment."],
    busy: ["It is very busy", "We are trying again for you. You will not be ordering twice."],
    offline: ["No connection", "We will keep trying. Nothing will be ordered twice."],
    unanswered: ["No answer yet", "Your order may have gone through. Trying again is safe."],
    held: ["It’s yours", "We are holding it for you. Pay to complete your order."],
    pending: ["Pay to secure it", "Stock goes to those who pay first."],
    overdue: ["Time to pay is up", "If you have paid, the shop will confirm it shortly."],
    paid: ["Paid. You got it!", "Your order is confirmed."],
    waiting: ["You are in line", "When an order goes unpaid, the next in line gets it."],
    reserved: ["One is set aside for you", "Checkout opens here when your turn comes."],
    entered: ["You are in the draw", "The result will appear here once entries close."],
    lost: ["Not this time", "There were not enough to go round. You have not been charged."],
    expired: ["Your order has expired", "Its time ran out, so it was released."],
    cancelled: ["Order cancelled", "It has been released for someone else."],
    not_cancelled: ["Cancellation not confirmed", "We got no answer. Please try again."],
    refund_due: [
      "A refund is due",
      "Your payment came too late to get one. The shop will return it.",
    ],
    refunded: ["Refunded", "The shop has returned your payment."],
    not_eligible: ["Not open to your account", "Ask the shop if you think that is a mistake."],
    limit_reached: ["You have reached the limit", "Your account cannot order more in this sale."],
    insufficient_stock: ["Not that many left", "Try a smaller quantity."],
    sale_full: ["The sale is full", "It cannot take more orders right now."],
    failed: ["That did not work", "Reload the page and try again."],
  },
};

/** @type {typeof ENGLISH} */
const CHINESE = {
  locale: "zh-Hans",
  otherLanguage: "English",
  labels: {
    brand: "限量发售",
    drops: "发售活动",
    choose: "选择款式",
    quantity: "数量",
    days: "天",
    hours: "时",
    minutes: "分",
    seconds: "秒",
    opensIn: "距开抢",
    endsIn: "距结束",
    drawIn: "距登记截止",
    opensAt: "{} 开抢",
    from: "{} 起",
    left: "剩余 {} 件",
    noneLeft: "暂无库存",
    leftOf: "剩余 {} 件，共 {} 件",
    limit: "每人限购 {} 件。",
    holdFor: "下单后请在{}内付款。",
    signedIn: "已登录",
    order: "订单号 {}",
    entry: "抽签编号 {}",
    payWithin: "剩余付款时间",
    place: "当前排位",
    turnIn: "预计等待",
    checkout: "去付款",
    cancel: "取消订单",
    confirmCancel: "确定取消订单吗？商品可能会被他人买走。",
    checkAgain: "刷新状态",
    reconnecting: "网络已断开，页面信息可能不是最新的。",
  },
  phases: {
    scheduled: "即将开抢",
    open: "正在抢购",
    paused: "已暂停",
    all_held: "暂时抢光",
    sold_out: "已售罄",
    ended: "已结束",
  },
  actions: {
    buy: "立即抢购",
    enter: "参与抽签",
    join: "排队候补",
    retry: "重试",
    sending: "请稍候…",
    sign_in: "登录",
    verify: "去验证",
    scheduled: "尚未开抢",
    paused: "已暂停",
    none_left: "暂无库存",
  },
  outcomes: {
    loading: ["请稍候", "正在加载活动。"],
    missing: ["没有找到活动", "请检查链接，或稍后再来。"],
    signed_out: ["登录后即可参与", "使用商城账号登录，完成后会自动返回。"],
    challenge: ["请先完成验证", "通过人机验证后，即可返回抢购。"],
    scheduled: ["准备开抢", "时间一到按钮会自动开启，无需刷新。"],
    open: ["抢购进行中", "数量有限，先到先得。"],
    draw_open: ["抽签登记中", "登记不分先后，中签机会均等。"],
    paused: ["活动暂停中", "请留在本页，恢复后会自动更新。"],
    all_held: ["暂时抢光了", "未付款的订单会重新放出，还有机会。"],
    sold_out: ["已售罄", "商品已全部售出，感谢参与。"],
    ended: ["活动已结束", "感谢参与。"],
    sending: ["正在下单", "请不要关闭本页。"],
    slow_down: ["操作太快了", "稍后将自动为你重试。"],
    busy: ["当前人数较多", "正在为你重试，不会重复下单。"],
    offline: ["网络已断开", "正在重新连接，不会重复下单。"],
    unanswered: ["暂未收到结果", "订单可能已经生成，可以放心重试。"],
    held: ["抢到了", "商品已为你保留，请完成付款。"],
    pending: ["请尽快付款", "库存以付款先后为准。"],
    overdue: ["付款时间已到", "如已付款，商家稍后会为你确认。"],
    paid: ["付款成功", "订单已确认。"],
    waiting: ["正在排队", "有订单未付款时，将按顺序补位。"],
    reserved: ["已为你预留", "轮到你时即可在本页付款。"],
    entered: ["已参与抽签", "登记截止后，结果将在本页公布。"],
    lost: ["很遗憾，这次没有买到", "商品数量有限，未向你收取任何费用。"],
    expired: ["订单已过期", "订单已超时，名额已释放。"],
    cancelled: ["订单已取消", "名额已释放。"],
    not_cancelled: ["取消尚未确认", "没有收到回应，请重试。"],
    refund_due: ["等待退款", "付款到账时已无法成交，商家将为你退款。"],
    refunded: ["已退款", "商家已退回你的款项。"],
    not_eligible: ["当前账号无法参与", "如有疑问，请联系商家。"],
    limit_reached: ["已达限购上限", "当前账号无法在本场活动中继续下单。"],
    insufficient_stock: ["库存不足", "请减少购买数量。"],
    sale_full: ["名额已满", "活动暂时无法接受更多订单。"],
    failed: ["操作失败", "请刷新页面后重试。"],
  },
};

const wantedLanguage =
  recall("language") ?? new URLSearchParams(location.search).get("lang") ?? navigator.language;

export let words = /^zh/i.test(wantedLanguage) ? CHINESE : ENGLISH;

export function switchLanguage() {
  words = words === ENGLISH ? CHINESE : ENGLISH;
  remember("language", words.locale);
}

/**
 * @param {keyof typeof ENGLISH.labels} label
 * @param {(string | number)[]} values
 * @returns {string}
 */
export function say(label, ...values) {
  return words.labels[label].replace(
    /{}/g,
    () => values.shift()?.toLocaleString(words.locale) ?? "",
  );
}
