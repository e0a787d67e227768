// Burns the given seconds of CPU in priceBasket, and then as many in shipOrder.
import java.lang.management.ManagementFactory;

public class Shop {
    static long sink;

    static void priceBasket() {
        for (long i = 0; i < 200000; i++) sink = (sink + i * i) % 1000003;
    }

    static void shipOrder() {
        for (long i = 0; i < 200000; i++) sink = (sink + i * 7) % 1000033;
    }

    public static void main(String[] args) {
        var clock = ManagementFactory.getThreadMXBean();
        System.out.println("started");
        double end = clock.getCurrentThreadCpuTime() + Double.parseDouble(args[0]) * 1e9;
        while (clock.getCurrentThreadCpuTime() < end) priceBasket();
        end += Double.parseDouble(args[1]) * 1e9;
        while (clock.getCurrentThreadCpuTime() < end) shipOrder();
    }
}
