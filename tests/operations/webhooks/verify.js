// Reads a secret and some calls as JSON, and prints what the Standard Webhooks library makes of each.

import { json } from "node:stream/consumers";

import { Webhook } from "standardwebhooks";

const { secret, calls } = await json(process.stdin);
const verdicts = calls.map(({ body, headers }) => {
  try {
    return new Webhook(secret).verify(body, headers);
  } catch (error) {
    return error.message;
  }
});
console.log(JSON.stringify(verdicts));
