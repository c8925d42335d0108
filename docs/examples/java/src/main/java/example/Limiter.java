package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.List;
import java.util.UUID;

/** Gives each client a token bucket of {@code limit} requests per {@code window}. */
public record Limiter(Store store, String name, int limit, Duration window) {
    /** {@code waitMs} is negative if waiting cannot help. */
    public record Decision(boolean allowed, long limit, long remaining, long waitMs, long resetMs) {}

    public Decision hit(String client) {
        // A node refuses a key of over 1,024 bytes, and that error must not let a caller through.
        if (client.length() > 128) {
            client = UUID.nameUUIDFromBytes(client.getBytes(UTF_8)).toString();
        }
        // The store resends a command whose reply was lost. The id makes it count once.
        List<String> arguments = List.of(
                "token", Integer.toString(limit), window.toMillis() + "ms",
                "ID", UUID.randomUUID().toString(), "KEEP", "10s");
        List<Long> reply = store.hit(name + ":" + client, arguments);
        return new Decision(reply.get(0) == 1, reply.get(1), reply.get(2), reply.get(3), reply.get(4));
    }
}
