package example;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.executors.RetryableCommandExecutor;
import redis.clients.jedis.providers.PooledConnectionProvider;

public record JedisStore(UnifiedJedis jedis) implements Store {
    private static final ProtocolCommand HIT = () -> "RL.HIT".getBytes(US_ASCII);

    /** For a lone node, or a cluster's forwarding port. */
    public static JedisStore connect(String host, int port, Duration timeout) {
        var connections = new PooledConnectionProvider(new HostAndPort(host, port), config(timeout), pool(timeout));
        return new JedisStore(RedisClient.builder()
                .clientConfig(config(timeout))
                .connectionProvider(connections)
                // A pooled connection may have been closed by a node that restarted, so try a second one.
                .commandExecutor(new RetryableCommandExecutor(connections, 2, timeout))
                .build());
    }

    /** For the main ports of a cluster. It throws if the node is down. */
    public static JedisStore connectToCluster(String host, int port, Duration timeout) {
        return new JedisStore(RedisClusterClient.builder()
                .nodes(Set.of(new HostAndPort(host, port)))
                .clientConfig(config(timeout))
                .poolConfig(pool(timeout))
                .maxTotalRetriesDuration(timeout)
                .topologyRefreshPeriod(Duration.ofSeconds(1))
                .build());
    }

    private static JedisClientConfig config(Duration timeout) {
        return DefaultJedisClientConfig.builder().resp2().timeoutMillis((int) timeout.toMillis()).build();
    }

    private static ConnectionPoolConfig pool(Duration timeout) {
        var pool = new ConnectionPoolConfig();
        // By default a thread waits for a free connection for ever.
        pool.setMaxWait(timeout);
        return pool;
    }

    @Override
    public List<Long> hit(String key, List<String> arguments) {
        CommandArguments command = new CommandArguments(HIT).key(key).addObjects(arguments);
        return jedis.executeCommand(new CommandObject<>(command, BuilderFactory.LONG_LIST));
    }
}
