const answer = await fetch("/api/items");
const items = await answer.json();

for (const { name, price } of items) {
  const row = document.createElement("li");
  row.textContent = `${name}, €${price}`;
  document.querySelector("#items").append(row);
}
