package example;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** A Tomcat whose requests are limited by Tollgate. Its settings are system properties, such as -Dclient=lettuce. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws IOException, LifecycleException {
        Store store = connect();
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(Files.createTempDirectory("tomcat").toString());
        tomcat.setPort(Integer.getInteger("listen", 3000));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.addContext("", null).addServletContainerInitializer((classes, context) -> route(context, store), null);
        tomcat.start();
        tomcat.getServer().await();
    }

    private static Store connect() {
        String host = System.getProperty("host", "localhost");
        int port = Integer.getInteger("port", 6390);
        Duration timeout = Duration.ofMillis(Integer.getInteger("timeout", 100));
        String client = System.getProperty("client", "jedis");
        return switch (client) {
            case "jedis" -> JedisStore.connect(host, port, timeout);
            case "jedis-cluster" -> JedisStore.connectToCluster(host, port, timeout);
            case "lettuce" -> LettuceStore.connect(host, port, timeout);
            case "lettuce-cluster" -> LettuceStore.connectToCluster(host, port, timeout);
            default -> throw new IllegalArgumentException("unknown client: " + client);
        };
    }

    private static void route(ServletContext context, Store store) {
        var api = new RateLimitFilter(new Limiter(store, "api", 100, Duration.ofMinutes(1)), false);
        var login = new RateLimitFilter(new Limiter(store, "login", 5, Duration.ofHours(1)), true);
        context.addFilter("api", api).addMappingForUrlPatterns(null, true, "/api");
        context.addFilter("login", login).addMappingForUrlPatterns(null, true, "/login");
        context.addServlet("hello", new Hello()).addMapping("/api", "/login");
    }

    private static final class Hello extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            response.getWriter().println("hello");
        }
    }
}
