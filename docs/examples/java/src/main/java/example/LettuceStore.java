package example;

import static io.lettuce.core.codec.StringCodec.UTF8;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.async.BaseRedisAsyncCommands;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.output.IntegerListOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.Delay;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;

public final class LettuceStore implements Store {
    private static final ProtocolKeyword HIT = new ProtocolKeyword() {
        @Override
        public byte[] getBytes() {
            return toString().getBytes(US_ASCII);
        }

        @Override
        public String toString() {
            return "RL.HIT";
        }
    };
    // By default the pause between attempts to reconnect grows to 30 s.
    private static final ClientResources RESOURCES = ClientResources.builder()
            .reconnectDelay(Delay.exponential(Duration.ZERO, Duration.ofSeconds(1), 2, MILLISECONDS))
            .build();
    // Bounds the commands that Lettuce keeps for a node that is away.
    private static final int QUEUE_SIZE = 10_000;

    private final Supplier<CompletionStage<BaseRedisAsyncCommands<String, String>>> connect;
    private final Duration timeout;
    private CompletableFuture<BaseRedisAsyncCommands<String, String>> commands;

    private LettuceStore(Supplier<CompletionStage<BaseRedisAsyncCommands<String, String>>> connect, Duration timeout) {
        this.connect = connect;
        this.timeout = timeout;
        this.commands = connect.get().toCompletableFuture();
    }

    /** For a lone node, or a cluster's forwarding port. */
    public static LettuceStore connect(String host, int port, Duration timeout) {
        RedisClient client = RedisClient.create(RESOURCES);
        client.setOptions(ClientOptions.builder().requestQueueSize(QUEUE_SIZE).build());
        return new LettuceStore(
                () -> client.connectAsync(UTF8, uri(host, port)).thenApply(connection -> connection.async()),
                timeout);
    }

    /** For the main ports of a cluster. */
    public static LettuceStore connectToCluster(String host, int port, Duration timeout) {
        RedisClusterClient client = RedisClusterClient.create(RESOURCES, uri(host, port));
        var refresh = ClusterTopologyRefreshOptions.builder().enablePeriodicRefresh(Duration.ofSeconds(1)).build();
        client.setOptions(
                ClusterClientOptions.builder().requestQueueSize(QUEUE_SIZE).topologyRefreshOptions(refresh).build());
        return new LettuceStore(
                () -> client.refreshPartitionsAsync()
                        .thenCompose(refreshed -> client.connectAsync(UTF8))
                        .thenApply(connection -> connection.async()),
                timeout);
    }

    /** Its timeout ends a handshake, a slot refresh, or the resending of a command. The default is 60 s. */
    private static RedisURI uri(String host, int port) {
        return RedisURI.Builder.redis(host, port).withTimeout(Duration.ofSeconds(1)).build();
    }

    /** Lettuce reconnects by itself, but only once it has connected. */
    private synchronized CompletableFuture<BaseRedisAsyncCommands<String, String>> commands() {
        if (commands.isCompletedExceptionally()) {
            commands = connect.get().toCompletableFuture();
        }
        return commands;
    }

    @Override
    public List<Long> hit(String key, List<String> arguments) {
        CommandArgs<String, String> command = new CommandArgs<>(UTF8).addKey(key).addValues(arguments);
        return commands()
                .thenCompose(redis -> redis.dispatch(HIT, new IntegerListOutput<>(UTF8), command))
                .orTimeout(timeout.toMillis(), MILLISECONDS)
                .join();
    }
}
