package example;

import java.util.List;

/** Sends RL.HIT to a node. It throws an unchecked exception if no reply comes in time. */
public interface Store {
    List<Long> hit(String key, List<String> arguments);
}
