import { h } from "../lib/dom.js";
import { setTitle } from "../lib/router.js";
import { signIn } from "../lib/session.js";
import { field, fieldError, form, input } from "../parts/forms.js";
import { failure } from "../parts/notices.js";

const HINT =
  "`groundqa up` prints a link that signs you in. On a shared server, ask an admin for a token.";

export function signInPage(signedIn, problem) {
  setTitle("Sign in");

  async function submit({ elements }) {
    await signIn(elements.token.value.trim()).catch((error) => {
      throw fieldError("token", error.message);
    });
    signedIn();
  }

  return h(
    "div.card.stack.sign-in",
    h("img", { src: "/static/icon.svg", alt: "", width: 48, height: 48 }),
    h(
      "div",
      h("h1", "Sign in"),
      h("p.muted", "Questions from robot recordings, with measured answers."),
    ),
    problem && failure(problem),
    form(
      submit,
      field(
        "Token",
        input("token", { type: "password", placeholder: "gqa_…", autofocus: true }),
        HINT,
      ),
      h("button.primary", "Sign in"),
    ),
  );
}
