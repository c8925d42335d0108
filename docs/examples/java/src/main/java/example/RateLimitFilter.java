package example;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

public record RateLimitFilter(Limiter limiter, boolean failClosed) implements Filter {
    @Override
    public void doFilter(ServletRequest request, ServletResponse servletResponse, FilterChain chain)
            throws IOException, ServletException {
        var response = (HttpServletResponse) servletResponse;
        Limiter.Decision decision;
        try {
            decision = limiter.hit(clientOf((HttpServletRequest) request));
        } catch (RuntimeException error) {
            request.getServletContext().log("rate limit " + limiter.name() + ": " + error);
            if (failClosed) {
                response.setHeader("Retry-After", "1");
                response.sendError(503);
            } else {
                chain.doFilter(request, response);
            }
            return;
        }

        response.setHeader("X-RateLimit-Limit", Long.toString(decision.limit()));
        response.setHeader("X-RateLimit-Remaining", Long.toString(decision.remaining()));
        response.setHeader("X-RateLimit-Reset", secondsRoundedUp(System.currentTimeMillis() + decision.resetMs()));
        if (!decision.allowed()) {
            if (decision.waitMs() > 0) {
                response.setHeader("Retry-After", secondsRoundedUp(decision.waitMs()));
            }
            response.sendError(429);
            return;
        }
        chain.doFilter(request, response);
    }

    /** Names the caller by its API key, or else by its address. */
    private static String clientOf(HttpServletRequest request) {
        String key = request.getHeader("X-Api-Key");
        return key == null || key.isEmpty() ? "ip=" + request.getRemoteAddr() : "key=" + key;
    }

    private static String secondsRoundedUp(long milliseconds) {
        return Long.toString((milliseconds + 999) / 1000);
    }
}
