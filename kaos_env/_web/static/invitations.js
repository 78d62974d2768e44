// The host's page, which shows each person's link as a QR code.

import { html, pageData } from "kaos/dom.js";
import { disc } from "kaos/seats.js";

/** @type {InvitationsData} */
const data = pageData();

const advice = data.local
  ? "These links work only on this computer. For phones, start again with --host 0.0.0.0."
  : "Phones and laptops must be on the same network as this computer.";

const cards = data.seats.map(({ seat, link, qr }) =>
  html(
    "li",
    `seat-${seat}`,
    html("h2", "", "Seat ", disc(seat)),
    html("img", { src: qr, alt: `The QR code of the link to seat ${seat}` }),
    html("a", { class: "button", href: link, target: "_blank" }, "Open on this computer"),
    html("p", "small", link),
  ),
);

document.title = `${data.title}: join the table`;
document.body.append(
  html(
    "main",
    "invitations",
    html("h1", "", document.title),
    html("p", "", "Each person scans or opens a different link. Whoever has a link has its seat."),
    html("p", "small", advice),
    html("ul", "", ...cards),
  ),
);
