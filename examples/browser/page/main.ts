import { CallError, ShopClient, ShopSettler, type Receipt } from "./client.js";

const baseUrl = document.querySelector<HTMLMetaElement>("meta[name=shop]")!.content;
const button = document.querySelector("button")!;
const output = document.querySelector("output")!;

const shop = new ShopClient({ baseUrl });
const settler = new ShopSettler({ baseUrl });

/** Charges, unless an earlier charge has yet to be settled. Its ticket outlives a reload. */
function chargeOrSettle(): Promise<Receipt> {
  const ticket = sessionStorage.getItem("ticket");
  if (ticket !== null) return settler.charge(ticket);
  return shop.charge({ cents: 450 }, { onTicket: (ticket) => sessionStorage.setItem("ticket", ticket) });
}

async function pay(): Promise<void> {
  button.disabled = true;
  output.value = "Waiting for the shop…";
  try {
    const receipt = await chargeOrSettle();
    finish(`Paid. This was charge number ${receipt.number}.`);
  } catch (error) {
    if (error instanceof CallError && error.outcome === "not run") {
      finish("You were not charged.");
    } else if (error instanceof CallError) {
      show("We do not know yet whether you were charged.", "Check again");
    } else if (ShopClient.declared(error, "ErrCardDeclined")) {
      finish("Your card was declined.");
    } else {
      finish("The shop had a problem with your payment.");
    }
  }
}

function finish(text: string): void {
  sessionStorage.removeItem("ticket");
  show(text, "Pay");
}

function show(text: string, label: string): void {
  output.value = text;
  button.textContent = label;
  button.disabled = false;
}

button.onclick = pay;
if (sessionStorage.getItem("ticket") === null) button.disabled = false;
else await pay();
