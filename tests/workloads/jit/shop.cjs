// Burns the given seconds of CPU in priceBasket.
function priceBasket(items) {
  let sum = 0;
  for (let i = 0; i < items; i++) sum = (sum + i * i) % 1000003;
  return sum;
}

function handleRequest() {
  return priceBasket(200000) + 1;
}

while (process.cpuUsage().user < process.argv[2] * 1e6) handleRequest();
